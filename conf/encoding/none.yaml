# The observations as the environment gives them.
name: none
_target_: inherited_learned.envs.encodings.unchanged
seed: 0              # no effect here; present so that one sweep can cross all encodings
