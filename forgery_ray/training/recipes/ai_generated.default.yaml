architecture:
  name: generator_traces
  options: {backbone: tf_efficientnetv2_b0.in1k}
pretrained: true
start_from: packaged
preprocessing: {size: 128, mean: [0.50196078, 0.50196078, 0.50196078], std: [0.25098039, 0.25098039, 0.25098039]}
samples: {kind: generated_patches, per_image: 1, reconstructed: 1}
split: {validation: 0.1}
epochs: 3
batch_size: 16
learning_rate: 1.0e-4
muon: {modules: [noise], learning_rate: 1.0e-4}
cosine: true
