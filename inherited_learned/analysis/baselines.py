"""What can be told without any network: from the step number, or from a table of recent observations."""

from collections.abc import Sequence

import numpy as np

from inherited_learned.analysis.probes import inner_held_out

_CLOCK_KNOTS = 32
_SMOOTHINGS = (1.0, 4.0, 16.0, 64.0)


def clock_features(clock: np.ndarray, training_clock: np.ndarray) -> np.ndarray:
    """Any piecewise-linear function of the step number, plus its parity, which in a tree fixes that of the depth."""
    knots = np.unique(np.quantile(training_clock, np.linspace(0, 1, _CLOCK_KNOTS)).round())
    hats = [np.interp(clock, knots, peak) for peak in np.eye(len(knots))]
    return np.stack([*hats, clock % 2], axis=1, dtype=np.float32)


def histories(symbols: np.ndarray, clock: np.ndarray, window: int) -> np.ndarray:
    """(steps, window): the current symbol, then earlier ones, with -1 from before the sequence began."""
    return np.stack([np.where(clock >= lag, np.roll(symbols, lag), -1) for lag in range(window)], axis=1)


def lookup_probabilities(
    history: np.ndarray, labels: np.ndarray, test_history: np.ndarray, classes: int, *, smoothing: float = 1.0
) -> np.ndarray:
    """(test steps, classes): the labels that came with the same history in training.

    Each history is shrunk towards the next shorter one, as if that had given `smoothing` steps for each different
    label seen (Witten-Bell). The empty history gives the marginal.
    """
    return _lookups(history, labels, test_history, classes, [smoothing])[0]


def _lookups(
    history: np.ndarray, labels: np.ndarray, test_history: np.ndarray, classes: int, smoothings: Sequence[float]
) -> np.ndarray:
    """(smoothings, test steps, classes). The counting, which takes the time, is shared."""
    trained, weights = len(labels), np.array(smoothings, dtype=np.float32)[:, None, None]
    out = marginal(labels, classes).astype(np.float32)[None, None]
    context = np.zeros(trained + len(test_history), dtype=np.int64)
    test_rows = context[trained:]
    for symbols in np.concatenate([history, test_history]).T + 1:
        context = np.unique(context * (symbols.max() + 1) + symbols, return_inverse=True)[1]
        needed, first, rows = np.unique(context[trained:], return_index=True, return_inverse=True)
        used = np.isin(context[:trained], needed)
        counts = np.zeros((len(needed), classes), dtype=np.float32)
        np.add.at(counts, (np.searchsorted(needed, context[:trained][used]), labels[used]), np.float32(1))
        prior = weights * np.maximum(np.count_nonzero(counts, axis=1, keepdims=True), 1, dtype=np.float32)
        out = (counts + prior * out[:, test_rows[first]]) / (counts.sum(axis=1, keepdims=True) + prior)
        test_rows = rows
    return out[:, test_rows]


def tuned_lookup(
    history: np.ndarray, labels: np.ndarray, episodes: np.ndarray, test_history: np.ndarray, classes: int
) -> np.ndarray:
    """The look-up table with its smoothing chosen on inner held-out episodes, as the default probe's penalty is."""
    inner, smoothing = inner_held_out(episodes), 1.0
    if inner.any():
        tried = _lookups(history[~inner], labels[~inner], history[inner], classes, _SMOOTHINGS)
        fits = [np.log(chances[np.arange(len(chances)), labels[inner]] + 1e-30).mean() for chances in tried]
        smoothing = _SMOOTHINGS[np.argmax(fits)]
    return lookup_probabilities(history, labels, test_history, classes, smoothing=smoothing)


def marginal(labels: np.ndarray, classes: int) -> np.ndarray:
    """(classes,): each one's frequency, with one step's worth of the uniform distribution mixed in."""
    return (np.bincount(labels, minlength=classes) + 1 / classes) / (len(labels) + 1)
