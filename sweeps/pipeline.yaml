# @package _global_
# The second paper's pipeline on real people, with and without its pre-training, in ten folds.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: choices
      env.data: fitzgerald2017
      architecture: disrnn,gru
      pretrain.agents: "4000,null"
      analysis: probes
      env.fold: range(10)
