# @package _global_
defaults:
  - override /architecture: rate

env:
  name: context
  _target_: inherited_learned.envs.context.trials
  input_noise: 0.3   # its SD at each step of the stimulus

train:
  lr: 0.01
  stop_at: 0.95      # of the decisions are right, in agreeing trials and in each context's conflicting ones
