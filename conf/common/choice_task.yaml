# @package _global_
target: actions

train:
  epochs: 30         # each of epoch_steps updates
  epoch_steps: 100   # updates in an epoch, each on whole episodes drawn with replacement
  lr: 5.0e-3
  stopping_fraction: null  # the share of the training participants that only picks the best epoch
  chunk_length: null
  carry_state: null
  pseudocount: null

analysis:
  paper_probe_steps: null
  paper_probe_c: null
  penalty_path: null
  readout_noise: null
  lookup_window: null
  permutations: null
  lesion_to: null
  lesion_controls: null
  rollouts: null
  rollout_steps: null
  splits: null
  embedding_steps: null
