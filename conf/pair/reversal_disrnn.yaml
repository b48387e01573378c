# @package _global_
# Chosen on other agents (env.data_seed=123). docs/method/choices.md gives the reasons.
architecture:
  latent_penalty: 1.0e-4
  update_penalty: 1.0e-4
  choice_penalty: 1.0e-4
  l2: 1.0e-4
  warmup: 0.15

train:
  epochs: 24
