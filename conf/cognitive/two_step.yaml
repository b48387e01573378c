name: two_step
_target_: inherited_learned.envs.baselines.two_step
common: 0.7  # how often a first response leads to its usual state
