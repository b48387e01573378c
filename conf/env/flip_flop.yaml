# @package _global_
defaults:
  - override /architecture: rate

env:
  name: flip_flop
  _target_: inherited_learned.envs.flip_flop.trials
  bits: 3
  steps: 100
  pulse_rate: 0.04   # the chance of a new pulse on each channel at each step

train:
  lr: 0.01
  stop_at: 0.99      # of the outputs are within 0.5 of their target
