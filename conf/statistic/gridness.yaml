name: gridness
_target_: inherited_learned.statistics.gridness
position: position
bins: 20  # along each side of a rate map
threshold: 0.37
form: mean  # or minmax
