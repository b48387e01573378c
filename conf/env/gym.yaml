# An agent learns in any Gymnasium environment with discrete actions.
name: gym
_target_: inherited_learned.envs.gym_registry.registered
id: CartPole-v1      # any with discrete actions; PACKAGE:NAME if a package registers it
arguments: null      # for gymnasium.make, such as {is_slippery:false}
