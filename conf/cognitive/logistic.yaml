name: logistic
_target_: inherited_learned.envs.baselines.logistic
lags: 5  # trials
