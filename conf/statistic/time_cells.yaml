name: time_cells
_target_: inherited_learned.statistics.time_cells
time: null  # a label; the step's number in its episode if not set
bins: 20
reliability: 0.5
