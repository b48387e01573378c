# @package _global_
# The defaults for a Gymnasium environment, in which an agent learns by proximal policy optimisation (PPO).
defaults:
  - override /encoding: none

train:
  epochs: 15         # each of epoch_steps batches
  epoch_steps: 10    # batches in each epoch
  batch_size: 16     # whole episodes in each batch
  passes: 4          # updates on each batch; 1 is the advantage actor-critic, A2C
  lr: 3.0e-3
  clip_norm: 0.5
  clip_ratio: 0.2    # how far an action's probability may change on one batch, as a share of what it was
  discount: 0.99     # γ, by which a later reward counts less
  gae_lambda: 0.95   # λ, by which the advantage looks ahead
  entropy: 0.01      # the weight of the bonus for an uncertain policy
  value_weight: 0.5  # the weight of the critic's squared error
  feedback: true     # whether the agent is shown its last action and reward
  max_steps: null    # where an episode is cut; at the environment's own limit, or else at 1,000, if not set
  greedy: true       # false draws the actions in validation and in the audit too
  validation_episodes: 64  # they are the same at each validation
  validate_every: 1
  stop_at: null      # the validation score, or else return, at which training ends

analysis:
  episodes: 400      # that the trained agent plays for the audit's probes
  lesion_episodes: 200  # that it plays under each swap or lesion
