"""Write a table of nine simulated Q-learners, whose learning rates run from 0.1 to 0.9.

    python examples/choices/nine_learners.py nine_learners.csv

The column `error` is each trial's prediction error with noise of SD 0.2, and `noise` has nothing to do with the task.
"""

import sys

import numpy as np
import pandas as pd


def nine_learners(sessions: int = 30, trials: int = 100, seed: int = 0) -> pd.DataFrame:
    """Each plays so many sessions of a two-armed bandit whose chances of reward drift."""
    rng, rates = np.random.default_rng(seed), np.repeat(np.arange(1, 10) / 10, sessions)
    each, tables = np.arange(len(rates)), []
    chances, values = rng.random((len(rates), 2)), np.full((len(rates), 2), 0.5)
    who = {"learner": np.repeat(list("ABCDEFGHI"), sessions), "rate": rates, "session": each % sessions + 1}
    for trial in range(1, trials + 1):
        key = (rng.logistic(size=len(rates)) < 3 * (values[:, 1] - values[:, 0])).astype(int)
        won = (rng.random(len(rates)) < chances[each, key]).astype(int)
        error = won - values[each, key]
        values[each, key] += rates * error
        chances = np.clip(chances + 0.1 * rng.standard_normal(chances.shape), 0, 1)
        signals = {"error": rng.normal(error, 0.2).round(3), "noise": rng.standard_normal(len(rates)).round(3)}
        tables.append(pd.DataFrame(who | {"trial": trial, "key": key, "won": won} | signals))
    return pd.concat(tables).sort_values(["learner", "session", "trial"])


if __name__ == "__main__":
    nine_learners().to_csv(sys.argv[1], index=False)
