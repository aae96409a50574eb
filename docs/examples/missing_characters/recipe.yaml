# Reads strings of handwritten digits, though three in ten digits of the training labels are missing.
data:
  input: {image: {height: 28}}
  train: {damaged: {source: {digit_strings: {split: train, count: 8000}}, missing: 0.3}}
  valid: {digit_strings: {split: valid, count: 500}}
  test: {digit_strings: {split: test, count: 1000}}

pipeline:
  - segmenter: {max_width: 40, step: 3}
  - recognizer:
      network: [
        {conv2d: {channels: 24, kernel: 5, stride: 2}}, relu, {conv2d: 48}, relu, max_pool, layer_norm,
        {conv2d: 64}, relu, {max_pool: {size: [3, 1], stride: [2, 1]}}, layer_norm,
        {conv1d: 128}, relu, {conv1d: 128}, relu, layer_norm,
      ]

loss: {nll_with_gaps: {missing: 0.3}}

train:
  samples: 16000
  keep: last  # so that the whole validation labels have no say in the weights
  optimizer: {adam: {rate: 6e-3, betas: [0.9, 0.98], weight_decay: 0.1, clip: 5, schedule: {cosine: {warmup: 0.1}}}}
