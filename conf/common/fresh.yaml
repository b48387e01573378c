# @package _global_
# The defaults for an environment that draws fresh trials for each batch.
defaults:
  - override /encoding: none

env:
  validation_fraction: 0.5  # of the trials that the run stores. The audit fits its probes on the others.
  split_seed: 0
  simulated: true

train:
  epochs: 40         # each ends with a validation
  epoch_steps: 25    # batches in each epoch
  lr: 3.0e-3
  validate_every: 1
  carry_state: true  # a long trial keeps its memory from one chunk to the next
  stop_at: null      # the validation score at which training ends
