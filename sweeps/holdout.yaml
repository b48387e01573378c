# @package _global_
# Leave one mouse out, beside the run that has seen every mouse: Appendix F.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: tree
      env.holdout: "null,B1,B2"
      analysis: probes
      seed: range(5)
