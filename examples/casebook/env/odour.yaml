name: odour
_target_: value_task.odour_trials
episodes: 625  # a fifth is held out, which leaves 500
trials: 20
data_seed: 0
simulated: true
