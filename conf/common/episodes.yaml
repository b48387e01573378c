# @package _global_
# The defaults for any environment that returns plain Episodes.
defaults:
  - override /encoding: none

env:
  validation_fraction: 0.2
  split_seed: 0

train:
  carry_state: true  # a long episode keeps its memory from one chunk to the next
  stop_at: null      # the validation score at which training ends
