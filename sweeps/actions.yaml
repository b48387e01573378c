# @package _global_
# Beyond the paper: the GRU trained on the mice's own actions, beside the one trained on Eq. 1.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: tree
      target: state_policy,actions
      analysis: probes
      seed: range(5)
