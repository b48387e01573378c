# @package _global_
# Whether four times the training recovers the actor-critic.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: bandit
      env.agent: actor_critic
      train.epochs: 120
      analysis: quick
      seed: 0
