# The copy-move paper's experiments. It changes one setting at a time, at each number of epochs.
detector: copy_move
data:
  comofod: comofod/manifest.csv
  coverage: coverage/manifest.csv
  casia2: casia2/manifest.csv
recipe:
  base: paper
  split: {keep_groups: false}
  augmentation: {mirror: false, rotation: 0, brightness: 0}
grid:
  epochs: [15, 25, 35, 50, 75, 100]
  variant:
    base:
    l2: {loss: {l2: 5.0e-4}}
    slower: {learning_rate: 5.0e-4}
    l2 and slower: {loss: {l2: 5.0e-4}, learning_rate: 5.0e-4}
    dropout 0.10: {architecture: {options: {dropout: 0.1}}}
    dropout 0.15: {architecture: {options: {dropout: 0.15}}}
    augmented: {augmentation: {mirror: true, rotation: 5, brightness: 0.1}}
    augmented, blur 3: {augmentation: {mirror: true, rotation: 5, brightness: 0.1, blur: 3}}
    augmented, blur 5: {augmentation: {mirror: true, rotation: 5, brightness: 0.1, blur: 5}}
repeats: 3
