# @package _global_
# What fewer latents cost on the reversal task, and which penalty inner held-out agents choose.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: reversal
      architecture.penalty_path: "[1,4,16,64]"
      architecture.path_epochs: 4
      analysis: quick
      seed: 0
