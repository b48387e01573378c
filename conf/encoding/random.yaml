# Nodes are dealt into classes, each with a random vector.
name: random
_target_: inherited_learned.envs.encodings.random_classes
seed: 0              # one assignment for all training seeds
classes: null        # as many as the structural encoding has, if not set
