# @package _global_
# IRL and then distillation in the T-maze: Appendix E, and the IRL column of Table 10.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: tmaze
      architecture: gru,mlp
      seed: range(5)
