# @package _global_
# The DisRNN on two simulated agents whose variables are known.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: bandit
      env.agent: q_learning,actor_critic
      analysis: quick
      seed: range(5)
