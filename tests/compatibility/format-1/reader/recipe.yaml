data:
  root: null
  train: /elsewhere/data/words.tsv
  valid: null
  test: null
  mix: null
  valid_share: 0.0
  labels: null
  format: manifest
  input:
    image: {height: 12, margin: 2}
  texts: null
  symbols: null
  target: null
pipeline:
- segmenter: {max_width: 8, step: 2, threshold: 0.3, min_ink: 3.0}
- recognizer:
    network:
    - conv2d: {channels: 4, kernel: 3, stride: 1, padding: same}
    - relu
    - max_pool: {size: 2, stride: null}
    - layer_norm: {epsilon: 1.0e-05}
    - conv1d: {channels: 8, kernel: 3, stride: 1, padding: same, dilation: 1}
    - gelu
    hidden: 12
    crop: null
    head: true
- compose:
    grammar:
      regex: {pattern: .+}
    trainable: true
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
