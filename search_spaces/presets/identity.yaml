# Identity-Aware CycleGAN with mutual optimisation, searched for rank-1 in minutes on a laptop.
trials: 8
epochs: 9
score_every: 3
objective: rank1
model:
  image_size: 64
  width: 16
  residual_blocks: 3
  flip: true
  constant_fraction: 0.5
  discriminator_lr: 1.0e-3
  average_epochs: 0.5
  identity_rounds: 2
space:
  identity_weight: {low: 3, high: 300, log: true}
  alpha: {low: 1, high: 20, log: true}
  beta: {low: 0, high: 10}
  hffe_tap1: [true, false]
  hffe_tap2: [true, false]
  hffe_tap3: [true, false]
  mswed_depth: {low: 0, high: deepest}
  generator_lr: {low: 4.0e-4, high: 3.0e-3, log: true}
scheduler:
  first_rung: 3
  reduction: 3
guesses:
  - {identity_weight: 30, generator_lr: 1.0e-3}
