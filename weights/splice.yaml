base: default
start_from: null
split: {validation: 0.03}
epochs: 7
learning_rate: 2.0e-3
muon: {learning_rate: 2.0e-3}
