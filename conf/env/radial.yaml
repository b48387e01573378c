# @package _global_
# Simulated foragers in a maze with a hub and eight arms.
target: actions      # per-node soft targets would hold no trace of which arms were visited
env:
  name: radial
  _target_: inherited_learned.envs.radial.foragers
  data: simulated    # always: there are no real animals in this maze
  episodes: 1500     # how many are simulated
  data_seed: 0
  optimal: 0.8       # how often the forager makes the best move rather than a random one
  max_steps: 200     # the longest episode
  validation_fraction: 0.2
  split_seed: 0
