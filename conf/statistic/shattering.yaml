name: shattering
_target_: inherited_learned.statistics.shattering
conditions: [context, stimulus]  # the labels that make the conditions
