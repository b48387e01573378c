# @package _global_
architecture:
  hidden_size: 5
  update_width: 8
  choice_layers: 2
  choice_width: 4
