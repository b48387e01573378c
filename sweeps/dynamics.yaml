# @package _global_
# The GRU at ten checkpoints of its training: Figure 8.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: tree
      analysis: dynamics
      seed: range(5)
