# The splice paper's protocol on CASIA v1, and the same without its two shortcuts.
detector: splice
data: {casia1: casia1/manifest.csv}
recipe:
  base: paper
  samples: {positives: [splice, copy_move, tampered]}
grid:
  protocol:
    paper: {split: {keep_groups: false}}
    strict: {samples: {alteration: "jpeg:75"}}
repeats: 1
