defaults:
  - _self_
  - encoding: structural
  - architecture: gru
  - analysis: full
  - env: radial      # after the three above, whose defaults it may change
  - optional pair: ${env}_${architecture}  # defaults that depend on both
  - launcher: local
  - sweeps: null

seed: 0              # initial weights, batch order and dropout
target: ???          # state_policy, actions or irl; each env sets its own default

train:               # the paper's Table 10: Adam, with cosine annealing
  epochs: 200
  lr: 3.0e-4
  batch_size: 64
  clip_norm: 1.0
  chunk_length: 200
  carry_state: false # true continues each chunk from the last one's detached state, instead of from zero
  pseudocount: 1.0   # of every empirical policy
  validate_every: 5  # epochs
  fused: true        # false uses PyTorch's stock kernels on a CPU too

# These change no result, and are no part of a run's identity.
device: auto         # auto, cpu or cuda
output_dir: outputs
checkpoint_seconds: 30
force: false         # true sets finished runs aside and runs them again
dry_run: false
