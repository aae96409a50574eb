data:
  root: null
  train: /elsewhere/data/pos.conll
  valid: null
  test: null
  mix: null
  valid_share: 0.25
  labels: null
  format:
    conll: {tag: null, word: null, columns: null}
  input:
    sentence: {predicate: false}
  texts: tags
  symbols: null
  target: null
pipeline:
- tagger:
    features:
    - word: {channels: 50, min_count: 1, dropout: 0.0, vectors: /elsewhere/data/vectors.txt,
        max_vectors: 100000}
    network:
    - conv1d: {channels: 8, kernel: 3, stride: 1, padding: same, dilation: 1}
    - tanh
    bioes: false
- tag_transitions: {}
loss:
  nll: {beta: 1.0, latent: sum}
decode: viterbi
lm: null
pretrain: null
train:
  epochs: 4
  samples: null
  batch_size: 4
  by_length: true
  optimizer:
    adam:
      rate: 0.03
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
  average: 0.8
  keep: best
  patience: null
  init: null
  freeze: null
  checkpoint_minutes: 3.0
backend: autograd
device: cpu
seed: 0
