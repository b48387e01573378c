"""What can be told without any network: from the step number, or from a table of recent observations."""

import numpy as np

_CLOCK_KNOTS = 32


def clock_features(clock: np.ndarray, training_clock: np.ndarray) -> np.ndarray:
    """Any piecewise-linear function of the step number, plus its parity, which in a tree fixes that of the depth."""
    knots = np.unique(np.quantile(training_clock, np.linspace(0, 1, _CLOCK_KNOTS)).round())
    hats = [np.interp(clock, knots, peak) for peak in np.eye(len(knots))]
    return np.stack([*hats, clock % 2], axis=1, dtype=np.float32)


def histories(symbols: np.ndarray, clock: np.ndarray, window: int) -> np.ndarray:
    """(steps, window): the current symbol, then earlier ones, with -1 from before the sequence began."""
    return np.stack([np.where(clock >= lag, np.roll(symbols, lag), -1) for lag in range(window)], axis=1)


def lookup_probabilities(history: np.ndarray, labels: np.ndarray, test_history: np.ndarray, classes: int) -> np.ndarray:
    """(test steps, classes): the labels that followed the same history in training.

    Each longer history is smoothed towards the next shorter one, in proportion to the number of different labels
    seen after it (Witten-Bell), and the empty history towards the uniform distribution.
    """
    trained = len(labels)
    out = np.tile(marginal(labels, classes).astype(np.float32), (len(test_history), 1))
    context = np.zeros(trained + len(test_history), dtype=np.int64)
    for symbols in np.concatenate([history, test_history]).T + 1:
        context = np.unique(context * (symbols.max() + 1) + symbols, return_inverse=True)[1]
        needed, test_rows = np.unique(context[trained:], return_inverse=True)
        used = np.isin(context[:trained], needed)
        counts = np.zeros((len(needed), classes), dtype=np.float32)
        np.add.at(counts, (np.searchsorted(needed, context[:trained][used]), labels[used]), 1)
        prior = np.maximum(np.count_nonzero(counts, axis=1), 1).astype(np.float32)[test_rows, None]
        out = (counts[test_rows] + prior * out) / (counts.sum(axis=1)[test_rows, None] + prior)
    return out


def marginal(labels: np.ndarray, classes: int) -> np.ndarray:
    return (np.bincount(labels, minlength=classes) + 1 / classes) / (len(labels) + 1)
