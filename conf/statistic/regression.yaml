name: regression
_target_: inherited_learned.statistics.regression
variable: position  # a label that holds numbers or vectors
noise: 0.0  # added to each unit, as a share of its own SD
score: r2  # or squared_error
