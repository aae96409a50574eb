# Turns a word's spelling into its phones. It learns from a dictionary in the CMU format.
data: {format: dictionary, input: letters, texts: words}

pipeline:
  - edit_scores:
      network: [{embedding: {count: 128, channels: 32}}, {conv1d: {channels: 160, kernel: 5}}, relu,
                {residual: [layer_norm, {conv1d: 160}, relu]}, {residual: [layer_norm, {conv1d: 160}, relu]}]
  - compose: {grammar: edits_to_phones, trainable: true}

train:
  epochs: 1
  batch_size: 64
  optimizer: {adam: {rate: 6e-3, schedule: cosine}}
