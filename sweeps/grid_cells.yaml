# @package _global_
# Gridness in the untrained network, on velocity and on tiles: section 4.2.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: arena
      encoding: velocity,tiles
      seed: range(10)
