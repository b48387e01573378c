name: ccgp
_target_: inherited_learned.statistics.ccgp
variable: context  # a label with two values
conditions: [stimulus]  # the other labels that make the conditions
