name: td
_target_: value_task.td_error
discount: 0.93
