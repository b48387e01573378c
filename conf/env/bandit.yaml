# @package _global_
defaults:
  - /common/choice_task@_global_
  - _self_
  - override /encoding: onehot
  - override /architecture: disrnn

env:
  name: bandit
  _target_: inherited_learned.envs.schedules.bandit_trials
  data: simulated    # always
  agent: q_learning  # or actor_critic
  episodes: 1000
  trials: 200
  drift: 0.1         # the SD of a reward probability's step
  data_seed: 0
  validation_fraction: 0.2
  split_seed: 0
