# @package _global_
# The first 2% of the training of Banino et al. (2018). sweeps=grid_training has all of it.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: arena
      train.epochs: 60
      seed: 0,1
