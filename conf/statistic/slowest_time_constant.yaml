name: slowest_time_constant
_target_: inherited_learned.statistics.slowest_time_constant
input: null  # the constant input, as a list with a number for each feature; zero if not set
starts: 256          # states to search from
tolerance: 1.0e-6    # the most that a fixed point may move, as a share of the states' spread
