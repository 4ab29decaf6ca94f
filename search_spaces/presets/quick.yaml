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
guesses: # From the trends in benchmarks/curves/quick.csv.
  - alpha: 2
    beta: 0
    mswed_depth: 0
    generator_lr: 1.5e-3
    discriminator_lr: 1.0e-3
    average_epochs: 0.5
    perceptual_weight: 20
