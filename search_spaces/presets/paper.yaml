# The paper's scale, with a GPU for each trial. Each range holds the paper's own value.
trials: 40
epochs: 500
score_every: 5
model:
  flip: true
  shift: 0.04
  restyle: 0.5
space:
  alpha: {low: 1, high: 30, log: true}
  beta: {low: 0, high: 10}
  hffe_tap1: [true, false]
  hffe_tap2: [true, false]
  hffe_tap3: [true, false]
  eca:
    choices: [true, false]
    when_any: {hffe_tap1: true, hffe_tap2: true, hffe_tap3: true}
  mswed_depth: {low: 0, high: deepest}
  generator_lr: {low: 5.0e-5, high: 1.5e-3, log: true}
  discriminator_lr: {low: 5.0e-5, high: 1.5e-3, log: true}
  average_epochs: [0, 1, 5]
  projected_weight: [0, 0.3, 1]
  perceptual_weight: {choices: [0, 3, 10, 30], if_paired: true}
guesses: # It has no paired loss, so the report can say what the pairing adds.
  - {average_epochs: 1, projected_weight: 1}
scheduler:
  first_rung: 20
  reduction: 3
resources:
  gpus: 1
