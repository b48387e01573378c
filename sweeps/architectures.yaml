# @package _global_
# Four cores of width 64 on the real mice: Table 12, and their lesions.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: tree
      architecture: gtrxl,gru,lstm,mingru
      architecture.hidden_size: 64
      seed: range(5)
