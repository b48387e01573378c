name: time_cells
_target_: inherited_learned.statistics.time_cells
bins: 20
reliability: 0.5
