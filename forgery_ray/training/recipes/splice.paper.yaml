architecture:
  name: backbone_classifier
  options: {backbone: tf_efficientnetv2_b0.in1k, dropout: 0.5}
pretrained: true
preprocessing: {size: 224, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
split: {validation: 0.2, oversample: true}
augmentation: {flip: true, mirror: true, rotation: 10, translation: 0.1, brightness: 0.1}
loss: {focal_alpha: 0.25, focal_gamma: 2, l2: 1.0e-4, l2_module: head}
epochs: 50
learning_rate: 1.0e-3
plateau: {watch: auc, factor: 0.5, patience: 3}
frozen:
  - {modules: [backbone], epochs: 10}
  - {modules: [backbone], share: 0.29}  # All but the last two stages.
