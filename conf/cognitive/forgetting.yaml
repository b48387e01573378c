name: forgetting
_target_: inherited_learned.envs.baselines.forgetting
