# The preset of release 0.2.0, for the studies that began with it.
trials: 40
epochs: 500
score_every: 5
model:
  projected_weight: 0
  flip: true
scheduler:
  first_rung: 20
  reduction: 4
resources:
  gpus: 1
