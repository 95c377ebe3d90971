base: default
start_from: null
samples: {per_image: 2, reconstructed: 0.3}
split: {validation: 0.02}
epochs: 4
learning_rate: 1.0e-3
muon: {learning_rate: 2.0e-3}
