# @package _global_
# Every baseline that applies to each public data set of choices, on the networks' ten folds. No network is trained.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: choices
      env.data: fitzgerald2017,dezfouli2019
      architecture: gru
      train.epochs: 0
      analysis: none
      analysis.baselines: all
      env.fold: range(10)
