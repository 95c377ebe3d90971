architecture: {name: match_verifier}
start_from: packaged
preprocessing: {size: 120}  # The window in which a match is measured. The network sees only the measurements.
samples: {kind: copy_moves, per_image: 2}
split: {validation: 0.1}
loss: {l2: 3.0e-5}
epochs: 2
batch_size: 8
learning_rate: 5.0e-4
cosine: true
