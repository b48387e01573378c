# @package _global_
# The defaults for a user's environment that returns a maze.
env:
  validation_fraction: 0.2
  split_seed: 0
