"""Made-up records of runs."""

from pathlib import Path

from inherited_learned.reports.records import RunRecord

DEFAULTS = {"env": "tree", "encoding": "structural", "architecture": "gru", "train.lr": 0.1}
DEFAULTS |= {"data.source": "real", "data.digest": "d", "training.version": 1}
SCORE = "val/ll_bits"


def run(seed, value=0.0, changes=None, given=None, state="done", metrics=None, **rest):
    """`changes` are what a user overrode, and `given` what came with an option or with the data."""
    settings = DEFAULTS | {"seed": seed} | (given or {}) | (changes or {})
    measured = {SCORE: value} | (metrics or {}) if state == "done" else {}
    return RunRecord("run", Path("run"), state, "", settings, changes or {}, measured, **rest)


def seeds(values, changes=None, given=None, first=0):
    return [run(seed, float(value), changes, given) for seed, value in enumerate(values, start=first)]


def fold(seed, number, value, changes=None, people=None):
    likelihoods = {f"group_{name}/likelihood": score for name, score in (people or {}).items()}
    return run(seed, value, {"env.fold": number} | (changes or {}), {"env.folds": 3}, metrics=likelihoods)
