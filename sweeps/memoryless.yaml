# @package _global_
# The MLP baseline in both mazes: Tables 2 and 3, and the GRU's gain over it.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: tree,radial
      architecture: mlp
      analysis: quick
      seed: range(5)
