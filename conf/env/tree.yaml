# @package _global_
target: state_policy
env:
  name: tree
  data: real         # real, simulated, or the path of a CSV with the columns mouse, bout and node
  cohort: restricted # or unrestricted: mice that were not thirsty
  holdout: null      # a mouse to validate on, instead of a random share of the bouts
  episodes: null     # simulated mice only; 400 bouts if not set
  data_seed: null    # simulated mice only; 0 if not set
  validation_fraction: 0.2
  split_seed: 0
