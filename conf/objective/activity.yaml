# The usual loss, with a penalty on the states.
name: activity
_target_: inherited_learned.training.objectives.activity
penalty: 1.0e-3  # times the states' mean square, added to the usual loss
