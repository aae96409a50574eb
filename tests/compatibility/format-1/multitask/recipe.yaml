data:
  root: null
  train: /elsewhere/data/tasks.conll
  valid: null
  test: null
  mix: null
  valid_share: 0.0
  labels: null
  format:
    task_columns:
      names: [pos, chunk]
  input:
    sentence: {predicate: false}
  texts: tags
  symbols: null
  target: null
pipeline:
- multitask:
    features:
    - word: {channels: 6, min_count: 1, dropout: 0.0, vectors: null, max_vectors: 100000}
    network:
    - conv1d: {channels: 8, kernel: 3, stride: 1, padding: same, dilation: 1}
    - tanh
    bioes: true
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
