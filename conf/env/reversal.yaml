# @package _global_
defaults:
  - /common/choice_task@_global_
  - _self_
  - override /encoding: onehot
  - override /architecture: disrnn

env:
  name: reversal
  _target_: inherited_learned.envs.schedules.reversal_trials
  data: simulated    # always: the paper's participants are not public
  agent: sr          # or q_learning, which learns each stimulus alone and so infers nothing
  episodes: 5000     # agents, of whom 4,000 are trained on
  data_seed: 0
  validation_fraction: 0.2
  split_seed: 0

train:
  batch_size: 32
