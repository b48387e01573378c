# @package _global_
architecture:
  hidden_size: 16
  dropout: 0.0

train:
  epoch_steps: 25
  epochs: 60
  stopping_fraction: 0.15  # it has no penalty, and would learn so few people by heart
