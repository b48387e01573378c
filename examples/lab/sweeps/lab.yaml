# @package _global_
hydra:
  sweeper:
    params:
      env: pulses
      architecture: leaky,gru
      architecture.hidden_size: 32
      train.epochs: 30
      train.lr: 0.003
      analysis.steps: dimension
      seed: 0,1
