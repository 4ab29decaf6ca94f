# The quick preset's model, trained for longer and judged later: within half an hour on 2 cores.
trials: 17
epochs: 24
score_every: 3
model:
  image_size: 64
  width: 16
  residual_blocks: 3
  flip: true
  constant_fraction: 0.5
scheduler:
  first_rung: 6
  reduction: 5
budget:
  minutes: 28
