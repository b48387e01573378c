# @package _global_
# Hold the sign of the last pulse on each input. Fresh simulated trials.
defaults:
  - override /architecture: rate

env:
  name: flip_flop
  _target_: inherited_learned.envs.flip_flop.trials
  bits: 3            # inputs, each with a bit to hold
  steps: 100         # in each trial
  pulse_rate: 0.04   # the chance of a new pulse on each channel at each step

train:
  lr: 0.01
  stop_at: 0.99      # the share of the outputs that must be within 0.5 of their target
