# The maze's local shape at each node.
name: structural
_target_: inherited_learned.envs.encodings.structural
seed: 0              # no effect here; present so that one sweep can cross all encodings
