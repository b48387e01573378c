# @package _global_
# Simulated runners in a T-maze, with a cue at its start.
target: irl          # the soft policy of the reward inferred from the demonstrations
env:
  name: tmaze
  _target_: inherited_learned.envs.tmaze.runners
  data: simulated    # always simulated
  episodes: 1500     # how many are simulated
  data_seed: 0
  length: 10         # positions in the corridor: the cue is at the first, and the junction is the last
  optimal: 0.8       # how often the demonstrator makes the best move rather than a random one
  max_steps: 200
  validation_fraction: 0.2
  split_seed: 0

irl:                 # the paper's Table 10: Adam on all the training episodes at once
  epochs: 300        # updates of the inferred reward
  lr: 0.01           # their learning rate
  discount: 0.99     # by which a later reward counts less
  iterations: 200    # of soft value iteration
  l2: 0.01           # on the summed squared rewards
  clamp: 10.0        # the largest size of a reward
