name: filter
_target_: inherited_learned.envs.agents.bayesian_filter
