# Puts the spaces back into a text. It learns from a treebank in CoNLL-U.
data: {format: treebank, input: unspaced, texts: words}

pipeline:
  - substrings: {longest: &longest 20}
  - word_scores:
      network: [{embedding: {count: 128, channels: 24}}, {conv1d: {channels: 96, kernel: 5}}, relu,
                {residual: [{conv1d: {channels: 96, kernel: 5}}, relu]}, {linear: *longest}]

train:
  epochs: 2
  optimizer: {adam: {rate: 1e-2, schedule: cosine}}
  rates: {word_scores.weights: 0.1}
