"""One folder for each kind of task.

- `audit/LABEL/RUNG`: the score of each rung in the run's audit. `untrained` and `start` are both the run's own start,
  and `twins` is its mean with two fresh ones. In a label's name, `_` stands for any signs but letters, digits and `-`.
- `audit/LABEL/{inherited,learned,against_matched,use}`, each also with `_low` and `_high`: the effects.
- `statistic/NAME/{trained,start,twins,difference,difference_low,difference_high,smallest_effect}`
- `step/NAME/KEY`: what a step of your own returns.
"""
