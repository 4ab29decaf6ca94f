# The preset of release 0.2.0, for the studies that began with it.
trials: 12
epochs: 9
model:
  projected_weight: 0
  image_size: 64
  width: 16
  residual_blocks: 3
  flip: true
  constant_fraction: 0.5
scheduler:
  first_rung: 2
  reduction: 3
guesses:
  - alpha: 2
    beta: 0
    mswed_depth: 0
    generator_lr: 1.5e-3
    discriminator_lr: 1.0e-3
    average_epochs: 0.5
    perceptual_weight: 20
