data:
  root: null
  train: /elsewhere/data/pos.conll
  valid: null
  test: null
  mix: null
  valid_share: 0.0
  labels: null
  format:
    conll: {tag: null, word: null, columns: null}
  input:
    sentence: {predicate: false}
  texts: tags
  symbols: null
  target: null
pipeline:
- linear_tagger:
    features:
    - form: {channels: 16, min_count: 1, dropout: 0.0}
    - shape: {channels: 16, min_count: 1, dropout: 0.0}
    templates: [form, form-1 shape]
    min_count: 1
    bioes: false
- tag_transitions: {}
loss:
  nll: {beta: 1.0, latent: sum}
decode: viterbi
lm: null
pretrain: null
train:
  epochs: 120
  samples: null
  batch_size: 4
  by_length: true
  optimizer:
    adam:
      rate: 0.02
      weight_decay: 0.0
      clip: null
      schedule:
        cosine: {warmup: 0.05, final: 0.0}
      betas: [0.9, 0.999]
      epsilon: 1.0e-08
  minutes: null
  rates: null
  l1: 0.0
  l2: 0.0
  average: 0.0
  keep: best
  patience: null
  init: null
  freeze: null
  checkpoint_minutes: 3.0
backend: autograd
device: cpu
seed: 0
