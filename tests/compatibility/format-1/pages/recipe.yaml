data:
  root: null
  train: /elsewhere/data/pages.tsv
  valid: null
  test: null
  mix: null
  valid_share: 0.0
  labels: null
  format: manifest
  input:
    scan: {height: 64, widen: 1.0, margin: 0, trim: false}
  texts: null
  symbols: 0123456789.,$*-/~
  target: typed_amount
pipeline:
- field_locator:
    network:
    - average_pool: {size: 10, stride: null}
    zones: 3
    beam: 6.0
    height: 16
    hidden: 4
- segmenter: {max_width: 12, step: 4, threshold: 0.3, min_ink: 3.0}
- recognizer:
    network:
    - average_pool: {size: 2, stride: null}
    hidden: 96
    crop: 12
    head: true
- compose: {grammar: amount, trainable: false}
- normalize_zones: {}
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
