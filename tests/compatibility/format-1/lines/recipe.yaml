data:
  root: null
  train: /elsewhere/data/lines.tsv
  valid: null
  test: null
  mix: null
  valid_share: 0.0
  labels: null
  format: manifest
  input:
    scan: {height: 10, widen: 1.0, margin: 0, trim: false}
  texts: null
  symbols: null
  target: null
pipeline:
- frame_recognizer:
    network:
    - distort: {rotate: 0.0, slant: 0.0, scale: 0.0, stretch: 0.0, shift: 0.03, elastic: 0.0,
        pen: 0.0, blur: 0.0, contrast: 0.0, brightness: 0.0, noise: 0.0, erase: 0.0,
        flip: false, photo: false}
    - conv2d: {channels: 4, kernel: 3, stride: 1, padding: same}
    - relu
    - average_pool: {size: 2, stride: null}
    - group_norm: {groups: 1, epsilon: 1.0e-05}
    - conv1d: {channels: 12, kernel: 3, stride: 1, padding: same, dilation: 1}
    - residual:
        layers:
        - conv1d: {channels: 12, kernel: 3, stride: 1, padding: same, dilation: 2}
        - tanh
    topology: ctc
    head: true
loss:
  nll: {beta: 1.0, latent: sum}
decode: viterbi
lm:
  ngram: {text: null, order: 3, unit: character}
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
