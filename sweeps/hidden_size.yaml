# @package _global_
# The GRU at seven widths: Table 11 and Figure 7d-f.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: tree
      architecture.hidden_size: 256,128,64,32,16,8,4
      analysis: probes
      seed: range(5)
