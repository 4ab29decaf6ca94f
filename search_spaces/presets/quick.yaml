# A few minutes on a laptop.
trials: 12
epochs: 9
model:
  image_size: 64
  width: 16
  residual_blocks: 3
  flip: true
  constant_fraction: 0.5
scheduler:
  first_rung: 2
  reduction: 3
