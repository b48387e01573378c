# @package _global_
# Likelihood against open latents, as the bottlenecks' penalties grow, on the simulated Q-learner.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: bandit
      architecture.penalty_scale: 0.01,1.0,10.0,100.0
      analysis: quick
      seed: range(5)
