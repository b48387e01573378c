name: selectivity
_target_: inherited_learned.statistics.selectivity
variable: context    # a label
threshold: 0.1  # the share of a unit's variance that the variable must explain
