"""Networks that learn from any episodes: a fixed set, or fresh trials for each batch.

- `val/{accuracy,ll_bits}` for classes, and `val/{r2,loss}` for amounts.
- `val/score`: the task's own score. `val/loss`: your own objective.
- `train/met_criterion`, which is 0 or 1, and `train/updates_to_criterion`, with `train.stop_at`.
"""
