# The study that quick.csv was recorded from: the quick preset's scale, over a wider space.
epochs: 9
model:
  image_size: 64
  width: 16
  residual_blocks: 3
  flip: true
  constant_fraction: 0.5
space:
  alpha: {low: 0.5, high: 20, log: true}
  beta: {low: 0, high: 10}
  hffe_tap1: [true, false]
  hffe_tap2: [true, false]
  hffe_tap3: [true, false]
  eca:
    choices: [true, false]
    when_any: {hffe_tap1: true, hffe_tap2: true, hffe_tap3: true}
  mswed_depth: {low: 0, high: deepest}
  edge_weight: {low: 0.1, high: 2, log: true, when: {mswed_depth: {low: 1}}}
  generator_lr: {low: 2e-4, high: 3e-3, log: true}
  discriminator_lr: {low: 2e-4, high: 3e-3, log: true}
  average_epochs: {low: 0.3, high: 3, log: true}
  augment: [true, false]
  perceptual_weight: {low: 1, high: 30, log: true, if_paired: true}
