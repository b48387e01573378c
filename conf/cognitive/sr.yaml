name: sr
_target_: inherited_learned.envs.agents.successor_representation
