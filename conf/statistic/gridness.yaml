name: gridness
_target_: inherited_learned.statistics.gridness
position: position   # a label with two columns
bins: 20  # along each side of a rate map
threshold: 0.37      # the score above which a unit counts
form: mean           # mean or minmax
