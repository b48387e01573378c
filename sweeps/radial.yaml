# @package _global_
# The GRU in the radial maze under both encodings: Tables 8 and 9, and Figures 5 and 6.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: radial
      encoding: structural,random
      seed: range(5)
