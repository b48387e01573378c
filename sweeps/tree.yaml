# @package _global_
# The GRU on the real mice under both encodings: Tables 1-7 and Figures 1-4.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: tree
      encoding: structural,random
      seed: range(5)
