# @package _global_
# The mice that were not thirsty: Appendix F.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: tree
      env.cohort: unrestricted
      architecture: gru,mlp
      analysis: probes
      seed: range(5)
