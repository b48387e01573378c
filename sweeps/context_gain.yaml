# @package _global_
# How do the inherited and learned parts of a rate network change with its initial gain?
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: context
      architecture.gain: 0.5,1.0,1.5,2.0
      seed: range(5)
