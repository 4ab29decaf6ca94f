# The space of every study that names none, less the fields that it fixes under `model`.
alpha: {low: 0.5, high: 20, log: true}
beta: {low: 0, high: 10}
hffe_tap1: [true, false]
hffe_tap2: [true, false]
hffe_tap3: [true, false]
eca:
  choices: [true, false]
  when_any: {hffe_tap1: true, hffe_tap2: true, hffe_tap3: true}
mswed_depth: {low: 0, high: deepest}
generator_lr: {low: 4.0e-4, high: 3.0e-3, log: true}
discriminator_lr: {low: 2.0e-4, high: 3.0e-3, log: true}
average_epochs: {low: 0.3, high: 3, log: true}
perceptual_weight: {low: 3, high: 40, log: true, if_paired: true}
