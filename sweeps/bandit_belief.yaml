# @package _global_
# Does an agent that learns to learn hold the Bayesian belief, and does it use it?
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: meta_bandit
      seed: range(5)
