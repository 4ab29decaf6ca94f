# The preset of release 0.3.0, for the studies that began with it.
trials: 12
epochs: 15
score_every: 5
model:
  image_size: 64
  width: 16
  residual_blocks: 3
  flip: true
  shift: 0.04
  restyle: 0.5
  constant_fraction: 1 # The average of the weights does what a falling rate would.
scheduler:
  first_rung: 2
  reduction: 5
guesses:
  - &guess
    if_paired: true
    alpha: 0 # The pairs hold a translation to its input, at half the cycle's cost.
    beta: 0
    mswed_depth: 0
    generator_lr: 1.5e-3
    discriminator_lr: 1.0e-3
    average_epochs: 1.5
    perceptual_weight: 15
    projected_weight: 1
  - {<<: *guess, if_paired: false, alpha: 10}
