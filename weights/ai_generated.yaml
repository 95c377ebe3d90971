base: default
start_from: null
split: {validation: 0.03}
epochs: 5
learning_rate: 7.0e-4
