architecture:
  name: regional_ensemble
  options: {block_dropout: 0.25, dropout: 0.5}
preprocessing: {size: 256}
split: {validation: 0.15, test: 0.15}
augmentation: {mirror: true, rotation: 15, zoom: 0.1, contrast: 0.1, brightness: 0.1}
epochs: 50
learning_rate: 1.0e-4
plateau: {watch: loss, factor: 0.2, patience: 5, floor: 1.0e-7}
early_stopping: {watch: loss, patience: 10}
