# @package _global_
# Simulated participants in the second paper's task, whose right responses all switch together.
defaults:
  - /common/choice_task@_global_
  - _self_
  - override /encoding: onehot
  - override /architecture: disrnn

env:
  name: reversal
  _target_: inherited_learned.envs.schedules.reversal_trials
  data: simulated    # always: the paper's participants are not public
  agent: sr          # the simulated participant: sr, or q_learning, which learns each stimulus alone
  episodes: 5000     # agents, of whom 4,000 are trained on
  data_seed: 0
  validation_fraction: 0.2
  split_seed: 0

train:
  batch_size: 32
