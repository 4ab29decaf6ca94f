# The paper's Tables 2-10. The first variant is the one that the others are compared with.
epochs: 500
seeds: 3
score_every: 5
scheduler:
  kind: none
variants:
  CycleGAN: &plain {hffe_tap1: false, hffe_tap2: false, hffe_tap3: false, mswed_depth: 0}
  CycleGAN + HFFE: {mswed_depth: 0}
  CycleGAN + HFFE without ECA: {mswed_depth: 0, eca: false}
  CycleGAN + concatenated HFFE: {mswed_depth: 0, hffe_concatenates: true}
  CycleGAN + MSWED: {hffe_tap1: false, hffe_tap2: false, hffe_tap3: false}
  HE-CycleGAN: {}
  CSGAN: {<<: *plain, cyclic_synthesis_weight: 30}
  CDGAN:
    <<: *plain
    cyclic_synthesis_weight: 30
    paired_l1_weight: 15
    judge_reconstructions: true
  LSCIT: {<<: *plain, long_cycle_weight: 10}
  Pix2Pix: {method: pix2pix}
