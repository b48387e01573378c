# An input of its own for each node, or for each stimulus.
name: onehot
_target_: inherited_learned.envs.encodings.one_hot
seed: 0              # no effect here; present so that one sweep can cross all encodings
