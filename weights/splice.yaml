base: default
start_from: null
split: {validation: 0.03}
epochs: 12
learning_rate: 2.0e-3
