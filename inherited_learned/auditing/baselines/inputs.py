"""What the rungs `input` and `recent` are given, for each form of observation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.utils.extmath import randomized_svd

from inherited_learned.analysis.baselines import histories
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.observations import is_flat, is_tokens, parts_of, varies
from inherited_learned.networks.arrays import standardised

_WIDEST_FLAT, _WIDEST_PART = 2048, 256  # values a step that are read as they are
_COMPONENTS, _EARLIER_COMPONENTS = 256, 32  # of a wider one, at the current step and at each before it
_MOST_RECENT_FEATURES = 256
_MOST_CATEGORIES = 32  # of a dict's whole numbers, which are then coded one-hot; more are tokens
_SAMPLE_ROWS, _VALUES_AT_ONCE = 4000, 2**25


@dataclass(frozen=True, eq=False)
class Inputs:
    """The observations as features, as tokens, or as both. The features include the episode's initial state."""

    episodes: Episodes
    initial: np.ndarray | None
    most_steps: int  # the option `window`

    @cached_property
    def varies(self) -> bool:
        """Whether any two observations differ."""
        return varies(self.episodes.observations)

    @cached_property
    def window(self) -> int:
        """How many steps of input the rung `recent` has."""
        width = sum(_EARLIER_COMPONENTS if self._is_wide(part) else part[0].size for part in self._numbers.values())
        widest = max(_MOST_RECENT_FEATURES // max(width, 1), 2)
        return int(min(self.most_steps, widest, self.episodes.lengths.max()))

    def features(self, window: int) -> np.ndarray | None:
        """(steps, features) of the current step and those before it; or None, if there are only tokens."""
        clock, blocks = self.episodes.clock, []
        for lag in range(window):
            for values, earlier in self._blocks:
                blocks.append(np.roll(values[:, :earlier], lag, axis=0) * (clock >= lag)[:, None] if lag else values)
        if self.initial is not None:
            blocks.append(standardised(self.initial.reshape(len(self.initial), -1))[self.episodes.episode_index])
        return np.hstack(blocks) if blocks else None

    def tokens(self, window: int) -> np.ndarray | None:
        """(steps, tables): the current token and those before it, each for a table of its own; or None."""
        columns = [histories(part, self.episodes.clock, window) for part in self._tokens.values()]
        return np.hstack(columns) if columns else None

    def at(self, steps: np.ndarray) -> np.ndarray:
        """The current input at a few steps, for distances. Any two tokens that differ are equally far apart."""
        features = self.features(1)
        codes = [np.unique(part[steps], return_inverse=True)[1] for part in self._tokens.values()]
        return np.hstack([*([] if features is None else [features[steps]]), *(np.eye(len(steps))[c] for c in codes)])

    @property
    def notes(self) -> list[str]:
        """How the report says that the inputs were reduced."""
        notes = []
        for name, (components, share) in self._reduced.items():
            notes.append(
                f"The input rungs read the {components.shape[1]} leading principal components of the "
                f"{self._numbers[name][0].size:,} values of {repr(name) if name else 'each observation'}, which hold "
                f"{share:.1%} of their variance, and up to {_EARLIER_COMPONENTS} of each earlier step. The networks "
                "get them whole."
            )
        if self._tokens:
            notes.append(
                "The current input is read from a table of the label for each token, fitted to the training episodes; "
                "a token that they lack is taken for a typical rare one. Recent inputs add up one such table for each "
                "step of the window, so they hold nothing that only a combination of tokens shows."
            )
        if self._look_like_ids:
            notes.append(
                "The input is one whole number a step, which the input rungs read as a quantity. If it is a token's "
                "id, they are too low: build the episodes with Episodes.from_tokens."
            )
        return notes

    @property
    def _look_like_ids(self) -> bool:
        values = self.episodes.observations
        whole = is_flat(values) and values.shape[1] == 1 and values.min() >= 0 and not (values % 1).any()
        return whole and len(np.unique(values)) > _MOST_CATEGORIES

    @cached_property
    def _tokens(self) -> dict[str, np.ndarray]:
        parts = parts_of(self.episodes.observations).items()
        return {k: part for k, part in parts if is_tokens(part) and (not k or len(np.unique(part)) > _MOST_CATEGORIES)}

    @cached_property
    def _numbers(self) -> dict[str, np.ndarray]:
        """The other parts, with a dict's categories one-hot."""
        parts = {k: part for k, part in parts_of(self.episodes.observations).items() if k not in self._tokens}
        return {k: part[:, None] == np.unique(part) if is_tokens(part) else part for k, part in parts.items()}

    @cached_property
    def _reduced(self) -> dict[str, tuple[np.ndarray, float]]:
        return {name: leading_components(part) for name, part in self._numbers.items() if self._is_wide(part)}

    @property
    def _blocks(self) -> list[tuple[np.ndarray, int | None]]:
        """Each part's features, and how many of them stand for an earlier step."""
        return [
            (self._reduced[name][0], _EARLIER_COMPONENTS)
            if name in self._reduced
            else (standardised(part.reshape(len(part), -1)), None)
            for name, part in self._numbers.items()
        ]

    def _is_wide(self, part: np.ndarray) -> bool:
        return part[0].size > (_WIDEST_FLAT if is_flat(self.episodes.observations) else _WIDEST_PART)


def leading_components(values: np.ndarray) -> tuple[np.ndarray, float]:
    """Each step's scores on the leading principal axes, with a mean variance of 1; and their share of all variance.

    The axes come from a sample of the steps and from no label. The values are made floats only a block at a time.
    """
    at_once = max(_VALUES_AT_ONCE // values[0].size, _COMPONENTS)
    rows = np.sort(np.random.default_rng(0).permutation(len(values))[: min(_SAMPLE_ROWS, 2 * at_once)])
    sample = values[rows].reshape(len(rows), -1).astype(np.float32, copy=False)
    mean = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
    sample -= mean
    _, sizes, axes = randomized_svd(sample, min(_COMPONENTS, *sample.shape), n_iter=2, random_state=0)
    axes, blocks, squares, sums = axes[: max((sizes > 1e-4 * sizes[0]).sum(), 1)], [], 0.0, np.zeros(len(mean))
    for start in range(0, len(values), at_once // 4):
        block = values[start : start + at_once // 4].reshape(-1, len(mean)).astype(np.float32) - mean
        blocks.append(block @ axes.T)
        squares, sums = squares + float(np.einsum("ij,ij->i", block, block).sum()), sums + block.sum(axis=0)
    scores, total = np.concatenate(blocks), squares / len(values) - ((sums / len(values)) ** 2).sum()
    kept = float(scores.var(axis=0, dtype=np.float64).sum())
    return scores / np.float32(np.sqrt(kept / len(axes)) or 1), min(kept / total, 1.0) if total > 0 else 1.0
