"""The input rung of a sentence: which tokens it holds, in no order."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

from inherited_learned.analysis.baselines import marginal
from inherited_learned.analysis.estimators import fit_estimator
from inherited_learned.analysis.probes import inner_held_out
from inherited_learned.auditing.cache import digest_of
from inherited_learned.auditing.pooling import Averaging
from inherited_learned.auditing.targets import Target

_PENALTIES = (100.0, 10.0, 1.0, 0.1, 0.01)


@dataclass(frozen=True, eq=False)
class BagOfWords:
    """A `Learner`: an L2-penalised linear probe of the tokens' counts, with its penalty chosen on inner episodes."""

    counts: sparse.csr_array = field(repr=False)  # (episodes, tokens)
    episode: np.ndarray = field(repr=False)  # (steps,)
    digest: str

    @classmethod
    def of(cls, tokens: np.ndarray, averaging: Averaging) -> Self:
        """`tokens` is `(steps, columns)`. Only the steps that are pooled count."""
        rows, index, blocks = np.flatnonzero(averaging.steps), averaging.episodes.episode_index, []
        for column in tokens[rows].T:
            codes = np.unique(column, return_inverse=True)[1]
            shape = len(averaging.episodes), codes.max() + 1
            places = index[rows].astype(np.int32), codes.astype(np.int32)
            blocks.append(sparse.csr_array((np.ones(len(rows)), places), shape=shape))
        return cls(sparse.hstack(blocks, format="csr"), index, digest_of(tokens, averaging.steps, index))

    def __call__(self, target: Target, train: np.ndarray, inner_units: np.ndarray) -> np.ndarray:
        """At every step, what is predicted for its episode."""
        counts, values, classes = self.counts[self.episode[train]], target.values[train], len(target.classes)
        if not np.ptp(values, axis=0).any():
            return np.tile(marginal(values, classes) if classes else values[0], (len(self.episode), 1))
        probes = []
        for penalty in _PENALTIES:
            estimator = LogisticRegression(C=1 / penalty, max_iter=1000) if classes else Ridge(penalty)
            probes.append(fit_estimator(estimator, counts, values, classes, inner_held_out(inner_units)))
        return min(probes, key=lambda probe: probe.inner_loss).predict(self.counts)[self.episode]
