data:
  root: null
  train: /elsewhere/data/letters.tsv
  valid: null
  test: null
  mix: null
  valid_share: 0.0
  labels: null
  format: manifest
  input:
    picture: {size: 8, colour: null, stereo: null, standardize: null}
  texts: class
  symbols: null
  target: null
pipeline:
- classifier:
    network:
      kernel: {examples: 6, width: 0.5, degree: null}
    head: true
    rbf: false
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
