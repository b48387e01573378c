name: logistic
_target_: inherited_learned.envs.baselines.logistic
lags: 5              # how many past trials count
