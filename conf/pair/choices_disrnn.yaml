# @package _global_
architecture:
  hidden_size: 6
  update_layers: 3
  update_width: 12
  choice_layers: 2
  choice_width: 8
