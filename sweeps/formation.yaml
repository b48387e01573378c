# @package _global_
# How the code forms in the course of a bout: Figure 7a-c. The tree sweep makes it too.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: tree
      analysis: probes
      seed: range(5)
