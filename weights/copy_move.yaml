base: default
start_from: null
samples: {per_image: 2}
split: {validation: 0.04}
epochs: 1
batch_size: 3
learning_rate: 2.0e-2
