defaults:
  - _self_
  - encoding: structural
  - architecture: gru
  - objective: null  # a loss in place of the usual one
  - analysis: full
  - common: null     # the defaults of a kind of task, set once the environment's kind is known
  - optional pair@_global_: ${common}_${architecture}  # those that depend on the kind and the architecture
  - env: radial      # after those above, whose defaults it may change
  - optional pair: ${env}_${architecture}  # defaults that depend on both
  - launcher: local
  - sweeps: null

seed: 0              # initial weights, batch order and dropout
target: actions      # or, in a maze, state_policy or irl

env:                 # beside the environment's own keys
  validation_fraction: null
  split_seed: null
  holdout: null      # a group, such as a mouse, to validate on instead of a random share
  split_by: null     # plain episodes and choices: episode or group; group where there are several, if not set
  simulated: null    # true marks a user's data as simulated in every run and table

train:               # the paper's Table 10: Adam, with cosine annealing
  epochs: 200
  lr: 3.0e-4
  batch_size: 64
  weight_decay: null
  clip_norm: 1.0
  chunk_length: 200
  carry_state: false # true continues each chunk from the last one's detached state, instead of from zero
  pseudocount: 1.0   # of every empirical policy
  validate_every: 5  # epochs
  fused: true        # false uses PyTorch's stock kernels on a CPU too

analysis:
  seed: 0                      # samples, noise, permutations, random lesions and rollouts
  noise: true                  # false analyses a noisy network without its own noise
  paper_probe_steps: 5000      # the paper probe's training sample
  paper_probe_c: 1.0           # and its inverse penalty
  penalty_path: [0.01, 0.1, 1.0, 10.0]  # values of C for the depth-regressed probe
  readout_noise: 0.1           # as a share of the states' root-mean-square SD
  lookup_window: 8             # observations in the look-up table
  permutations: 9999           # of each Mantel test
  lesion_to: [mean, zero]      # the paper projects to zero
  lesion_controls: 5           # draws of each random control
  rollouts: 500
  rollout_steps: 200
  splits: 20                   # other splits on which the policies and filters are scored
  embedding_steps: 1000        # validation steps in the t-SNE and PCA figures
  labels: null                 # plain episodes and agents: which labels to audit; all, if not set
  kinds: null                  # and how to read some labels, such as {heading:angle}
  steps: null                  # further steps of your own, by their files in step/
  statistics: null             # for the audit to compare with the untrained twins', by their files in statistic/
  baselines: null              # choice tasks: cognitive models to measure against, by their files in cognitive/, or all

# These change no result, and are no part of a run's identity.
device: auto         # auto, cpu, cuda or mps
output_dir: outputs
checkpoint_seconds: 30
force: false         # true sets finished runs aside and runs them again
dry_run: false
tracking:
  experiment: null   # in MLflow; MLFLOW_EXPERIMENT_NAME, or else inherited-learned, if not set
  tags: {}           # as in tracking.tags.project=pilot
  participant_data: null  # true lets their trials go to a store outside the output folder; false takes them out again
