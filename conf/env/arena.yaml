# @package _global_
# Simulated rats in a square arena, whose position the network must track (Banino et al. 2018).
defaults:
  - override /encoding: velocity
  - override /architecture: banino

env:
  name: arena
  _target_: inherited_learned.envs.arena.arena
  data: simulated    # always simulated
  episodes: 4000     # held-out paths, from which the rate maps are made
  data_seed: 0       # the seed of the simulation

train:               # Banino et al. (2018): RMSProp with momentum
  epochs: 0          # the untrained baseline alone; their 300,000 updates are 3,000 epochs
  epoch_paths: 1000  # fresh paths in each epoch
  lr: 1.0e-5
  batch_size: 10
  clip_value: 1.0e-5 # of each element of the gradient
  fused: null        # true: compiled kernels on a CPU, which draw other dropout masks
  bfloat16: null     # true: those kernels, with the largest products in bfloat16; for a CPU that has it
  clip_norm: null
  chunk_length: null
  carry_state: null
  pseudocount: null

analysis:
  bins: 20           # along each side of a rate map
  grid_threshold: 0.37  # the score above which a unit counts as grid-like
  null_draws: 5      # permutations of the tiles, each scored for every unit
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
