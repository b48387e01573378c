"""`il.statistics.encoding` and `il.statistics.rsa`."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal

from inherited_learned.auditing.measures.recordings.cells import Layout
from inherited_learned.auditing.measures.recordings.encoding import Encoding
from inherited_learned.auditing.measures.recordings.rsa import Similarity
from inherited_learned.auditing.measures.statistics.statistic import Statistic
from inherited_learned.auditing.timeline import Timeline
from inherited_learned.errors import InputError


def encoding(
    recordings: Any,
    *,
    conditions: str | None = None,
    order: Sequence[Any] | None = None,
    times: Any = None,
    time: Timeline | None = None,
    smoothing: float = 0.0,
    repeats: bool = False,
    smallest_effect: float | None = 0.01,
    mask: Any = None,
) -> Statistic:
    """How well the states predict recorded channels, such as neurons: the held-out R² of ridge regression.

    Args:
        recordings: by step, as `(steps, channels)` or `(episodes, time, channels)`. Or averages, as `(conditions,
            channels)` or `(conditions, times, channels)`, or a dict of these by condition. NaN marks a gap.
        conditions: the label that gives each step's condition. Conditions are held out whole. For averages without
            it, each episode is a condition.
        order: that label's values, in the order of the averages. It is not needed if they are 0, 1, 2 and so on.
        times: the centres of the averages' bins of time.
        time: the network's own time, as a `Timeline` in the units of `times`.
        smoothing: the SD of a Gaussian, in those units, if the recordings were smoothed. The states then are too.
        repeats: whether the averages have a first axis of repeats, which gives a noise ceiling.
        smallest_effect: the least difference in R² that matters.
        mask: the steps to use, in place of the audit's mask.

    Examples:
        >>> neurons = position.numpy() @ np.random.default_rng(0).normal(size=(2, 10))  # simulated
        >>> statistics = {"brain": il.statistics.encoding(neurons)}
        >>> il.audit(model, episodes, untrained=Network, labels=[], statistics=statistics).statistics["brain"].verdict
        'higher'
    """
    layout = _layout(conditions, order, times, time, smoothing)
    return Statistic(Encoding(recordings, layout, bool(repeats)), smallest_effect, mask=mask, shuffle=None)


def rsa(
    rdms: Any = None,
    *,
    recordings: Any = None,
    distance: Literal["correlation", "euclidean"] = "correlation",
    centre: bool = False,
    conditions: str | None = None,
    order: Sequence[Any] | None = None,
    times: Any = None,
    time: Timeline | None = None,
    smoothing: float = 0.0,
    repeats: bool = False,
    smallest_effect: float | None = 0.01,
    mask: Any = None,
) -> Statistic:
    """Representational similarity: Spearman's ρ between the network's distances among conditions and the brain's.

    Args:
        rdms: a matrix of distances between the conditions, or its upper triangle; or one of these for each subject,
            which gives a noise ceiling. Average a subject's sessions first.
        recordings: in place of `rdms`, responses in any form that `encoding` takes.
        distance: between two patterns: 1 − Pearson's r over the units, or the Euclidean distance.
        centre: whether each unit's mean over the conditions is taken off first.
        conditions: as in `encoding`. Without it, each episode is a condition.
        order: as in `encoding`.
        times: as in `encoding`. An RDM then has a row for each condition at each time, with time running fastest.
        time: as in `encoding`.
        smoothing: as in `encoding`.
        repeats: as in `encoding`.
        smallest_effect: the least difference in ρ that matters.
        mask: the steps to use, in place of the audit's mask.

    Examples:
        >>> ends = position[:, -1].numpy()
        >>> apart = np.linalg.norm(ends[:, None] - ends, axis=2)  # stands for a subject's RDM
        >>> statistic = il.statistics.rsa(apart, distance="euclidean", mask=episodes.clock == 19)
        >>> statistic(states_of(model), episodes) > 0.8
        True
    """
    if (rdms is None) == (recordings is None):
        raise InputError("rsa takes either RDMs or recordings=. Give one of them.")
    if distance not in ("correlation", "euclidean"):
        raise InputError(f"distance must be 'correlation' or 'euclidean', not {distance!r}.")
    if repeats and recordings is None:
        raise InputError("repeats= is for recordings=. Give RDMs one a subject, with each one's sessions averaged.")
    layout = _layout(conditions, order, times, time, smoothing)
    similarity = Similarity(rdms, recordings, layout, bool(repeats), distance, bool(centre))
    return Statistic(similarity, smallest_effect, mask=mask, shuffle=None)


def _layout(conditions: str | None, order: Any, times: Any, time: Timeline | None, smoothing: float) -> Layout:
    if not (isinstance(smoothing, Real) and smoothing >= 0):
        raise InputError(f"smoothing must be a number from 0, in the units of times=, not {smoothing!r}.")
    return Layout(conditions, order, times, time, float(smoothing))
