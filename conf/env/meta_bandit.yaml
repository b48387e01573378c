# @package _global_
# An agent learns to play two-armed bandits whose chances are new in each episode.
env:
  name: meta_bandit
  _target_: inherited_learned.envs.meta_bandit.bandit
  trials: 100        # in each episode

train:
  epochs: 20         # each of epoch_steps batches
  epoch_steps: 25
  batch_size: 64
  lr: 0.01
  passes: 1
  discount: 0.9
  gae_lambda: 0.5
  entropy: 0.03
  validation_episodes: 512
  validate_every: 4
