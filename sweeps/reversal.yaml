# @package _global_
# The second paper's task, with simulated agents: its Figures 3-6, the lesions and the audit.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: reversal
      architecture: disrnn,gru
      seed: range(5)
