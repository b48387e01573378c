# @package _global_
# The worked example of a user's own maze, with simulated walks.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: graph
      env.edges: example
      env.data: example
      env.goal: left reward
      encoding: structural,random
      seed: range(5)
