# In the arena: the speed and the turn.
name: velocity
_target_: inherited_learned.envs.arena.by_velocity
seed: 0  # no effect here; present so that one sweep can cross all encodings
