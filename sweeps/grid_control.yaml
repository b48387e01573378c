# @package _global_
# A positive control: a network that is known to grow grid cells.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: box
      seed: range(5)
