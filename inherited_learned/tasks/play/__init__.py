"""Agents that learn by reinforcement in a Gymnasium environment.

- `val/return`, `train/return`, and the environment's own `val/score` if it has one.
- `val/share_cut`: the share of the validation episodes that were cut short, if any were.
"""
