# @package _global_
# Beyond the paper: an encoding's correlation with depth, crossed with the diversity of its transitions.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: tree
      encoding: graded
      encoding.correlation: 0,0.8
      encoding.triples: 40,65
      architecture.hidden_size: 64
      analysis: probes
      seed: range(5)
