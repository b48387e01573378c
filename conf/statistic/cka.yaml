name: cka
_target_: inherited_learned.statistics.cka
reference: reference  # a label with one vector a step, such as recorded neurons
