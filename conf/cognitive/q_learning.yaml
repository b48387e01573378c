name: q_learning
_target_: inherited_learned.envs.agents.q_learning
