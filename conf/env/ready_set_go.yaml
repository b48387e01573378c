# @package _global_
defaults:
  - override /architecture: rate

env:
  name: ready_set_go
  _target_: inherited_learned.envs.ready_set_go.trials

train:
  lr: 0.01
  stop_at: 0.9       # of the trials go within a tenth of the interval of the right time
