"""What a look-up table of tokens can tell of a label. A token's id is only ever compared for equality."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import log_softmax, softmax

from inherited_learned.analysis.baselines import marginal
from inherited_learned.analysis.probes import over_all_classes

_INNER_FOLDS = 10
_SMOOTHINGS = (1 / 16, 1 / 4, 1.0, 4.0, 16.0, 64.0)
_PRIOR_STEPS = 10  # with the overall mean, which are added to those of the rare tokens
_MOST_WEIGHT = 4.0
_VALUES_TO_WEIGH = 4_000_000  # of the held-out evidence, from which a few weights are known well enough


@dataclass(frozen=True, eq=False)
class Table:
    """For each token that occurred in training, the label's mean or its classes' frequencies.

    Each is shrunk to that of rare tokens, which is also what a new token gets: rare words are long, for instance.
    A token is rare if only one inner fold has it.
    """

    tokens: np.ndarray  # sorted
    evidence: np.ndarray  # (tokens + 1, columns): less the overall mean, or as log ratios; the last is for new tokens
    held_out: np.ndarray  # (training steps, columns): the evidence of tables that lack each step's own episode

    @classmethod
    def of(cls, tokens: np.ndarray, values: np.ndarray, classes: int, episodes: np.ndarray) -> Self:
        """`values` are codes of `classes`, or else `(steps, columns)`. The smoothing is chosen on inner folds."""
        known, codes = np.unique(tokens, return_inverse=True)
        names, index = np.unique(episodes, return_inverse=True)
        fold = (np.random.default_rng(0).permutation(len(names)) % _INNER_FOLDS)[index]
        columns = np.eye(classes, dtype=np.float32)[values] if classes else values
        overall = marginal(values, classes) if classes else values.mean(axis=0)

        def totals(keys: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
            sums = np.column_stack([np.bincount(keys, column, size) for column in columns.T])
            return sums, np.bincount(keys, minlength=size)[:, None]

        def evidence(sums: np.ndarray, counts: np.ndarray, prior: np.ndarray, smoothing: float) -> np.ndarray:
            means = (sums + smoothing * prior) / (counts + smoothing)
            return (np.log(means / overall) if classes else means - overall).astype(np.float32)

        sums, counts = totals(codes, len(known) + 1)
        pairs, first, place = np.unique(codes * _INNER_FOLDS + fold, return_index=True, return_inverse=True)
        own_sums, own_counts = totals(place, len(pairs))
        other_sums, other_counts = sums[codes[first]] - own_sums, counts[codes[first]] - own_counts
        # The steps of tokens that are not rare are set aside, as one more fold.
        rare_sums, rare_counts = totals(np.where(other_counts[place, 0] == 0, fold, _INNER_FOLDS), _INNER_FOLDS + 1)
        rare_sum, rare_count = (
            rare_sums[:-1].sum(axis=0) + _PRIOR_STEPS * overall,
            rare_counts[:-1].sum() + _PRIOR_STEPS,
        )
        others = other_sums, other_counts, ((rare_sum - rare_sums[:-1]) / (rare_count - rare_counts[:-1]))[fold[first]]

        def loss(smoothing: float) -> float:
            found = evidence(*others, smoothing)
            if classes:
                return -float((found * own_sums).sum())
            return float((own_counts * found**2 - 2 * found * (own_sums - own_counts * overall)).sum())

        best = min(_SMOOTHINGS, key=loss)
        return cls(known, evidence(sums, counts, rare_sum / rare_count, best), evidence(*others, best)[place])

    def look_up(self, tokens: np.ndarray) -> np.ndarray:
        """(steps, columns). A token that training lacked gets the evidence of rare tokens."""
        place = np.searchsorted(self.tokens, tokens).clip(max=len(self.tokens) - 1)
        return self.evidence[np.where(self.tokens[place] == tokens, place, -1)]


def table_predictions(
    tokens: np.ndarray, values: np.ndarray, classes: int, episodes: np.ndarray, new_tokens: np.ndarray
) -> np.ndarray:
    """For new steps, the classes' probabilities or the label's columns, from a table for each column of `tokens`.

    The tables' evidence is added up, with one weight for each that is fitted to their inner held-out evidence.
    """
    rows = np.random.default_rng(0).permutation(len(values))
    rows = rows[: _VALUES_TO_WEIGH // (tokens.shape[1] * (classes or values.shape[1])) + 1]
    held_out, found = [], []
    for column, new_column in zip(tokens.T, new_tokens.T, strict=True):
        table = Table.of(column, values, classes, episodes)
        held_out.append(table.held_out[rows])
        found.append(table.look_up(new_column))
    evidence = np.array(held_out, dtype=np.float64)
    if not classes:
        mean = values.mean(axis=0)
        weights = nnls(evidence.reshape(len(evidence), -1).T, (values[rows] - mean).ravel())[0].clip(max=_MOST_WEIGHT)
        return np.clip(mean + np.tensordot(weights, found, 1), values.min(axis=0), values.max(axis=0))
    prior, truth = np.log(marginal(values, classes)), np.eye(classes)[values[rows]]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(prior + np.tensordot(weights, evidence, 1), axis=1)
        return -(logs * truth).sum() / len(rows), np.tensordot(evidence, np.exp(logs) - truth, 2) / len(rows)

    weights = minimize(loss, np.zeros(len(evidence)), jac=True, bounds=[(0, _MOST_WEIGHT)] * len(evidence)).x
    chances = softmax(prior + np.tensordot(weights, found, 1), axis=1).astype(np.float32)
    return over_all_classes(chances, np.arange(classes), classes, len(values))
