name: time_cells
_target_: inherited_learned.statistics.time_cells
time: null  # a label; the step's number in its episode if not set
bins: 20             # of the time
reliability: 0.5     # the least correlation between a unit's curves in two halves of the episodes
