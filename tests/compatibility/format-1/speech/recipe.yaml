data:
  root: null
  train: /elsewhere/data/tones.tsv
  valid: null
  test: null
  mix: null
  valid_share: 0.0
  labels: null
  format: manifest
  input:
    audio: {bands: 8, max_frequency: 7600.0}
  texts: words
  symbols: null
  target: null
pipeline:
- frame_recognizer:
    network:
    - spec_augment: {bands: 0, frames: 0, colour: 0.0, noise: 0.0}
    - conv1d: {channels: 8, kernel: 3, stride: 2, padding: same, dilation: 1}
    - tanh
    topology:
      hmm: {states: 2, silence: true, dictionary: null}
    head: true
- compose:
    grammar:
      language_model:
        model:
          ngram: {text: null, order: 2, unit: word}
        weight: 1.0
        bonus: 0.0
        unknown_score: -4.0
        delimiter: null
        spell: false
    trainable: false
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
