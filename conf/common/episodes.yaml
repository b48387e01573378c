# @package _global_
# The defaults for any environment that returns plain Episodes.
defaults:
  - override /encoding: none

train:
  carry_state: true  # a long episode keeps its memory from one chunk to the next
