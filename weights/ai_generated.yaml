base: default
start_from: null
split: {validation: 0.03}
epochs: 8
learning_rate: 1.5e-3
