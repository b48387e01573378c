# @package _global_
# Beyond the paper: how the share of grid-like units follows the number of tiles.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: arena
      encoding: tiles
      encoding.tiles: 4,8,16
      seed: range(10)
