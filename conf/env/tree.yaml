# @package _global_
# Real mice in a labyrinth, which is a binary tree of 127 nodes.
target: state_policy
env:
  name: tree
  _target_: inherited_learned.envs.tree.mice
  data: real         # real, simulated, a table with the columns mouse, bout and node, or -tf files such as raw/*-tf
  cohort: restricted # or unrestricted: mice that were not thirsty
  episodes: null     # simulated mice only; 400 bouts if not set
  data_seed: null    # simulated mice only; 0 if not set
  charset: null      # of the files, if it is not UTF-8, UTF-16 or Windows-1252
  validation_fraction: 0.2
  split_seed: 0
