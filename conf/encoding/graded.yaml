# Classes of nodes with a chosen correlation with depth, and a chosen variety of transitions.
name: graded
_target_: inherited_learned.envs.encodings.graded
seed: 0  # one assignment for all training seeds
classes: null  # as many as the structural encoding has, if not set
correlation: 0.8  # between a node's class and its depth
triples: 65  # distinct (class, action, next class); in the tree, structural has 18 and random about 74
