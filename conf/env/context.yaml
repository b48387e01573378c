# @package _global_
# Report the sign of the noisy input that a cue names, and ignore the other. Fresh simulated trials.
defaults:
  - override /architecture: rate

env:
  name: context
  _target_: inherited_learned.envs.context.trials
  input_noise: 0.3   # its SD at each step of the stimulus

train:
  lr: 0.01
  stop_at: 0.95      # the share of right decisions, in agreeing trials and in each context's conflicting ones
