# @package _global_
# Q-learning, a GRU and the DisRNN on real people in a two-armed bandit, in ten folds.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: choices
      env.data: dezfouli2019
      architecture: disrnn,gru
      analysis: quick
      env.fold: range(10)
