# @package _global_
architecture:
  hidden_size: 32
  dropout: 0.0
