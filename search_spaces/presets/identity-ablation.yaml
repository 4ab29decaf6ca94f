# What the identity loss and mutual optimisation add, at a size for a laptop.
epochs: 12
seeds: 3
score_every: 4
model:
  image_size: 64
  width: 16
  residual_blocks: 3
  flip: true
  constant_fraction: 0.5
  generator_lr: 1.0e-3
  discriminator_lr: 1.0e-3
  average_epochs: 0.5
scheduler:
  kind: none
variants:
  CycleGAN: &plain {hffe_tap1: false, hffe_tap2: false, hffe_tap3: false, mswed_depth: 0}
  HE-CycleGAN: {}
  Identity loss alone: {<<: *plain, identity_weight: 30, identity_rounds: 0}
  Identity-Aware CycleGAN: {<<: *plain, identity_weight: 30}
  Both combined: {identity_weight: 30}
