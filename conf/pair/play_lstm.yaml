# @package _global_
architecture:
  hidden_size: 64
  dropout: 0.0
