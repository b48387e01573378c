# @package _global_
hydra:
  sweeper:
    params:
      env: memory
      architecture: conv_gru
      train.epochs: 40
      train.lr: 0.003
      train.batch_size: 16
      analysis: quick
      analysis.steps: memory
      seed: range(5)
