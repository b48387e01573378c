name: actor_critic
_target_: inherited_learned.envs.agents.actor_critic
