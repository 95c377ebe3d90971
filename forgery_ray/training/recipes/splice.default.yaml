architecture:
  name: seam_finder
  options: {backbone: tf_efficientnetv2_b0.in1k}
pretrained: true
start_from: packaged
# 128/255 and 64/255: every pixel value is then exact in bf16.
preprocessing: {size: 192, mean: [0.50196078, 0.50196078, 0.50196078], std: [0.25098039, 0.25098039, 0.25098039]}
samples: {kind: splices, per_image: 4, crop: 128}
split: {validation: 0.1}
loss: {peak: 0.3}
epochs: 3
batch_size: 8
learning_rate: 1.0e-4
cosine: true
