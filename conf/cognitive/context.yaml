name: context
_target_: inherited_learned.envs.baselines.hidden_context
