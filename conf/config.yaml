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
target: actions      # what the network is trained to predict: actions; in a maze also state_policy or irl

env:                 # beside the environment's own keys
  validation_fraction: null  # the share of the episodes or groups that is held out
  split_seed: null   # decides which are held out
  holdout: null      # a group, such as a mouse, to validate on instead of a random share
  split_by: null     # plain episodes and choices: episode or group; group where there are several, if not set
  simulated: null    # true marks a user's data as simulated in every run and table

train:               # the paper's Table 10: Adam, with cosine annealing
  epochs: 200        # passes through the training episodes
  lr: 3.0e-4         # the learning rate
  batch_size: 64     # episodes or chunks in each update
  weight_decay: null  # adds this multiple of each weight to its gradient, after clipping
  clip_norm: 1.0     # the longest that a gradient may be
  chunk_length: 200  # steps after which backpropagation stops
  carry_state: false # true continues each chunk from the last one's detached state, instead of from zero
  pseudocount: 1.0   # added to each count, where a policy is estimated by counting
  validate_every: 5  # epochs between validations
  fused: true        # false uses PyTorch's stock kernels on a CPU too

analysis:
  seed: 0                      # samples, noise, permutations, random lesions and rollouts
  noise: true                  # false analyses a noisy network without its own noise
  paper_probe_steps: 5000      # the paper probe's training sample
  paper_probe_c: 1.0  # the paper probe's inverse penalty
  penalty_path: [0.01, 0.1, 1.0, 10.0]  # values of C for the depth-regressed probe
  readout_noise: 0.1  # the SD of read-out noise, as a share of the states'
  lookup_window: 8             # observations in the look-up table
  permutations: 9999           # of each Mantel test
  lesion_to: [mean, zero]      # where a lesion puts its directions; the paper takes zero
  lesion_controls: 5           # draws of each random control
  rollouts: 500      # walks that the network makes by its own choices, under each lesion
  rollout_steps: 200  # the longest of those walks
  splits: 20                   # other splits on which the policies and filters are scored
  embedding_steps: 1000        # validation steps in the t-SNE and PCA figures
  labels: null                 # plain episodes and agents: which labels to audit; all, if not set
  kinds: null        # how to read some labels, such as {heading:angle}
  steps: null                  # further steps of your own, by their files in step/
  statistics: null   # those to set against the twins', by their files in statistic/
  baselines: null              # choice tasks: cognitive models to measure against, by their files in cognitive/, or all

# These change no result, and are no part of a run's identity.
device: auto         # where to train: auto, cpu, cuda or mps
output_dir: outputs  # any path without a %
checkpoint_seconds: 30  # between checkpoints
force: false         # true sets finished runs aside and runs them again
dry_run: false       # true fetches the data and lists the runs, but starts none
tracking:
  experiment: null   # in MLflow; MLFLOW_EXPERIMENT_NAME, or else inherited-learned, if not set
  tags: {}           # your own, as in tracking.tags.project=pilot
  participant_data: null  # true lets their trials go to a store outside the output folder; false takes them out again
