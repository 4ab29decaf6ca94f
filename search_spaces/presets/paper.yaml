# The paper's scale, with a GPU for each trial.
trials: 40
epochs: 500
score_every: 5
model:
  flip: true
scheduler:
  first_rung: 20
  reduction: 4
resources:
  gpus: 1
