architecture: {name: seam_finder}
start_from: packaged
# 128/255 and 64/255: every pixel value is then exact in bf16.
preprocessing: {size: 192, mean: [0.50196078, 0.50196078, 0.50196078], std: [0.25098039, 0.25098039, 0.25098039]}
samples: {kind: splices, per_image: 8}
split: {validation: 0.1}
loss: {peak: 0.1}
epochs: 3
batch_size: 16
updates_per_batch: 8
learning_rate: 1.0e-4
muon: {modules: [detail, history, context], learning_rate: 1.0e-4}
cosine: true
