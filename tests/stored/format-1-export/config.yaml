# Trial 1 of the study format-1.
epochs: 2
seed: 0
model:
  image_size: 32
  width: 1
  residual_blocks: 1
  hffe_tap1: true
  hffe_tap2: true
  hffe_tap3: true
  eca: true
  mswed_depth: 3
  alpha: 8.785784404183124
  beta: 5.0
  edge_weight: 1.0
  paired_l1_weight: 0.0
  perceptual_weight: 0.0
  cyclic_synthesis_weight: 0.0
  judge_reconstructions: false
  constant_fraction: 0.2
  generator_lr: 0.0002
  discriminator_lr: 0.0002
  batch_size: 1
  pool_size: 1
  average_epochs: 1.0
  flip: false
  augment: false
data:
  folders: {}
  a_is: sketch
  paired: true
  train_count: 6
  validation_count: null
  split_seed: 0
  align: false
fid_weights: timm/inception_v3.tv_in1k
objective: fid
score_every: 1
scheduler:
  kind: none
  first_rung: 1
  reduction: 4
  patience: 0.2
resources:
  cpus: 1.0
