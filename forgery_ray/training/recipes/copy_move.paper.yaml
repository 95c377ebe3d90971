architecture:
  name: six_layer_cnn
  options: {pooling: average, dropout: 0}
preprocessing: {size: 224}
split: {validation: 0.3}
augmentation: {mirror: true, rotation: 5, brightness: 0.1}
epochs: 100
learning_rate: 1.0e-3
