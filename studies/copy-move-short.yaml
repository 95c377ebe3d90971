# The copy-move paper's best recipe on three public sets, short enough for a processor.
detector: copy_move
data:
  micc: micc-f220/manifest.csv
  coverage: coverage/manifest.csv
  casia1: casia1/manifest.csv
recipe:
  base: paper
  split: {keep_groups: false}
grid:
  epochs: [15, 25]
repeats: 3
