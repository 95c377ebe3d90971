# Other readings of the splice paper, each under its protocol on CASIA v1, in short runs.
detector: splice
data: {casia1: casia1/manifest.csv}
recipe:
  base: paper
  samples: {positives: [splice, copy_move, tampered]}
  split: {keep_groups: false}
  epochs: 3
  frozen: []
grid:
  reading:
    every layer learns: {}
    and nearest resizing: {preprocessing: {resampling: nearest}}
    and no rotation or shift: {preprocessing: {resampling: nearest}, augmentation: {rotation: 0, translation: 0}}
repeats: 1
