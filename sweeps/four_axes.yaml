# @package _global_
# An example that crosses environment, encoding, architecture and seed: 24 short runs.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: tree,radial
      encoding: structural,random,onehot
      architecture: gru,mlp
      seed: 0,1
      train.epochs: 10
      analysis: quick
