# @package _global_
# Simulated participants, who choose between two responses whose chances of reward drift.
defaults:
  - /common/choice_task@_global_
  - _self_
  - override /encoding: onehot
  - override /architecture: disrnn

env:
  name: bandit
  _target_: inherited_learned.envs.schedules.bandit_trials
  data: simulated    # always simulated
  agent: q_learning  # the simulated participant: q_learning, actor_critic, or any cognitive model
  episodes: 1000     # how many are simulated
  trials: 200        # in each episode
  drift: 0.1         # the SD of a reward probability's step
  data_seed: 0
  validation_fraction: 0.2
  split_seed: 0
