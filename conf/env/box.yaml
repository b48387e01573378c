# @package _global_
# Simulated short walks, on which a network is known to grow grid cells.
defaults:
  - override /encoding: none
  - override /architecture: distance_rnn

env:
  name: box
  _target_: inherited_learned.envs.box.box
  data: simulated    # always simulated
  episodes: 2500     # held-out walks, from which the rate maps are made
  data_seed: 0

train:               # Pettersen, Schøyen and others: Adam, at a constant rate
  epochs: 100        # 10,000 updates, a fifth of theirs
  epoch_walks: 6400  # fresh walks in each epoch
  lr: 1.0e-3
  batch_size: 64
  distance_weight: 0.54  # α: of keeping distances, against keeping units active
  distance_scale: 1.2    # σ: how far apart two places may be for their distance to count
  clip_norm: null
  chunk_length: null
  carry_state: null
  pseudocount: null

analysis:
  statistics: gridness
  bins: 20           # along each side of a rate map
  grid_threshold: 0.37
  null_draws: 5      # permutations of 8 × 8 tiles, each scored for every unit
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

target: null
