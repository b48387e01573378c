# @package _global_
# Beyond the paper: how much the split between training and validation moves the GRU's results.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: tree
      analysis: quick
      env.split_seed: range(5)
