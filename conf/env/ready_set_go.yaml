# @package _global_
# Measure an interval, and then produce it. Fresh simulated trials.
defaults:
  - override /architecture: rate

env:
  name: ready_set_go
  _target_: inherited_learned.envs.ready_set_go.trials

train:
  lr: 0.01
  stop_at: 0.9       # the share of trials that must go within a tenth of the interval of the right time
