# @package _global_
# All 300,000 updates of Banino et al. (2018). On a CPU with no bfloat16 instructions, use train.fused=true instead.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: arena
      train.epochs: 3000
      train.bfloat16: true
      train.validate_every: 50
      seed: 0,1,2
