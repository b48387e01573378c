# @package _global_
# Whether a path of penalties recovers the actor-critic.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: bandit
      env.agent: actor_critic
      architecture.penalty_path: "[1,2,4,8]"
      analysis: quick
      seed: 0
