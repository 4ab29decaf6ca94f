# CycleGAN with the identity loss at weights a factor of 3 or so apart, each trained to the end.
trials: 8
epochs: 9
score_every: 3
scheduler: {kind: none}
model:
  image_size: 64
  width: 16
  residual_blocks: 3
  flip: true
  constant_fraction: 0.5
  generator_lr: 1.0e-3
  discriminator_lr: 1.0e-3
  average_epochs: 0.5
  hffe_tap1: false
  hffe_tap2: false
  hffe_tap3: false
  mswed_depth: 0
space:
  identity_weight: {low: 0, high: 1000}
guesses:
  - identity_weight: 0
  - identity_weight: 3
  - identity_weight: 10
  - identity_weight: 30
  - identity_weight: 100
  - identity_weight: 300
  - identity_weight: 1000
