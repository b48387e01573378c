"""The built-in statistics. Each function makes a `Statistic` for `statistics=`; docs/how-to/statistics.md lists them.

All take `smallest_effect`, the least difference that matters. Those of states take `mask`, the steps to use in place of
the audit's. Steps at which a label is NaN or empty text are left out.
"""

import inspect
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from typing import Annotated, Any, Literal, ParamSpec

import numpy as np

from inherited_learned.analysis import gridness as grids
from inherited_learned.analysis import population, tuning
from inherited_learned.analysis.fixed_points import MARGIN
from inherited_learned.auditing.measures.recordings.statistics import encoding, rsa
from inherited_learned.auditing.measures.statistics import labels, shuffles
from inherited_learned.auditing.measures.statistics.statistic import UNMASKED_CLOCK, Network, Statistic
from inherited_learned.components.options import Fraction, FromZero, Positive, number, options_of, validated, whole
from inherited_learned.data.episodes import Episodes
from inherited_learned.dynamics.records import INCOMPLETE, FixedPoints
from inherited_learned.dynamics.search import (
    MOST_STARTS,
    UNSEEN_ZERO,
    constant_input,
    fixed_points,
    lacks_zero,
)
from inherited_learned.envs.arena import HALF_SIDE
from inherited_learned.errors import InputError

__all__ = [
    "Network",
    "ccgp",
    "cka",
    "encoding",
    "gridness",
    "parallelism",
    "participation_ratio",
    "regression",
    "rsa",
    "selectivity",
    "shattering",
    "slowest_time_constant",
    "spatial_information",
    "stable_points",
    "time_cells",
]

Names = str | Sequence[str]
Bins = Annotated[int, whole(2, 100)]
Starts = Annotated[int, whole(4, MOST_STARTS)]
Tolerance = Annotated[float, number("a share above 0 and up to 0.01", gt=0, le=0.01)]
_MOST_A_SIDE = 8  # whose pairings number 40,320
_Keys = ParamSpec("_Keys")


def _checked(factory: Callable[_Keys, Statistic]) -> Callable[_Keys, Statistic]:
    """Arguments from Python are held to their annotations, as the keys of a YAML file are."""

    @wraps(factory)
    def checking(*args: _Keys.args, **kwargs: _Keys.kwargs) -> Statistic:
        signature = inspect.signature(factory)
        named = [name for name, each in signature.parameters.items() if each.kind is each.KEYWORD_ONLY]
        if len(args) > len(signature.parameters) - len(named):
            raise InputError(f"{factory.__name__} takes {', '.join(named)} only by name, as in {named[0]}=....")
        validated(options_of(factory, 0)[0], signature.bind(*args, **kwargs).arguments)
        return factory(*args, **kwargs)

    return checking


@_checked
def participation_ratio(*, smallest_effect: FromZero | None = None, mask: Any = None) -> Statistic:
    """How many dimensions the states use: (Σλ)² / Σλ² over the eigenvalues of their covariance.

    Args:
        smallest_effect: the least difference that matters; by default 5% of the statistic's size.
        mask: the steps to use, in place of the audit's.

    Examples:
        >>> statistic = il.statistics.participation_ratio()
        >>> value = statistic(states_of(model), episodes)
    """
    return Statistic(
        lambda states, episodes: population.participation_ratio(states),
        smallest_effect,
        mask=mask,
        shuffle=shuffles.shuffled_units,
    )


@_checked
def ccgp(
    variable: str, conditions: Names, *, penalty: Positive = 0.01, smallest_effect: FromZero = 0.05, mask: Any = None
) -> Statistic:
    """Cross-condition generalisation: the accuracy with which `variable` is read in conditions that were not fitted.

    Args:
        variable: a label with two values.
        conditions: the other labels, whose values with those of `variable` make the conditions.
        penalty: of the ridge classifier, as a share of the states' total variance.
        smallest_effect: the least difference that matters.
        mask: the steps to use, in place of the audit's.

    Examples:
        >>> statistic = il.statistics.ccgp("east", conditions=["north"])
        >>> value = statistic(states_of(model), episodes)
    """

    def function(states: np.ndarray, episodes: Episodes) -> float:
        known, condition = labels.known_conditions(episodes)
        dichotomy = _by_condition(episodes, "side") == 1
        fold, pairs = labels.two_folds(episodes)[known], None
        rest = _by_condition(episodes, "rest")
        # With one condition a side left to fit, only a matched pair shows the variable apart from the rest.
        if len(rest) == 4 and np.array_equal(rest[:2], rest[2:]):
            pairs = [(0, 2), (1, 3)]
        return population.cross_condition_accuracy(states[known], condition, fold, dichotomy, penalty, pairs)

    return Statistic(function, smallest_effect, mask=mask, prepare=_with_sides(variable, conditions))


@_checked
def parallelism(variable: str, conditions: Names, *, smallest_effect: FromZero = 0.05, mask: Any = None) -> Statistic:
    """The mean cosine between the directions that code `variable` in different conditions.

    Args:
        variable: a label with two values.
        conditions: the other labels, whose values with those of `variable` make the conditions.
        smallest_effect: the least difference that matters.
        mask: the steps to use, in place of the audit's.

    Examples:
        >>> statistic = il.statistics.parallelism("east", conditions=["north"])
        >>> value = statistic(states_of(model), episodes)
    """

    def function(states: np.ndarray, episodes: Episodes) -> float:
        known, condition = labels.known_conditions(episodes)
        dichotomy = _by_condition(episodes, "side") == 1
        return population.parallelism(states[known], condition, dichotomy)

    return Statistic(function, smallest_effect, mask=mask, prepare=_with_sides(variable, conditions, _MOST_A_SIDE))


@_checked
def shattering(
    conditions: Names, *, penalty: Positive = 0.01, smallest_effect: FromZero = 0.05, mask: Any = None
) -> Statistic:
    """The mean held-out accuracy over all balanced splits of the conditions that these labels make.

    Args:
        conditions: the labels whose combinations of values are the conditions.
        penalty: of the ridge classifier, as a share of the states' total variance.
        smallest_effect: the least difference that matters.
        mask: the steps to use, in place of the audit's.

    Examples:
        >>> statistic = il.statistics.shattering(["east", "north"])
        >>> value = statistic(states_of(model), episodes)
    """

    def prepare(episodes: Episodes) -> Episodes:
        return replace(episodes, labels=labels.conditions_of(episodes, _listed(conditions)).as_labels())

    def function(states: np.ndarray, episodes: Episodes) -> float:
        known, condition = labels.known_conditions(episodes)
        fold = labels.two_folds(episodes)[known]
        return population.dichotomy_accuracies(states[known], condition, fold, penalty).mean()

    return Statistic(function, smallest_effect, mask=mask, prepare=prepare)


@_checked
def selectivity(
    variable: str, *, threshold: Fraction = 0.1, bins: Bins = 10, smallest_effect: FromZero = 0.05, mask: Any = None
) -> Statistic:
    """The share of units of whose variance `variable` explains more than `threshold`. A number is put into `bins`.

    Args:
        variable: a label.
        threshold: a share of a unit's variance.
        bins: how many, with equal counts.
        smallest_effect: the least difference that matters.
        mask: the steps to use, in place of the audit's.

    Examples:
        >>> statistic = il.statistics.selectivity("east", threshold=0.2)
        >>> value = statistic(states_of(model), episodes)
    """

    def prepare(episodes: Episodes) -> Episodes:
        return replace(episodes, labels={"bin": labels.bins_of(episodes, variable, bins, equal_counts=True)})

    def function(states: np.ndarray, episodes: Episodes) -> float:
        known = episodes.labels["bin"] >= 0
        explained = tuning.explained_variance(states[known], episodes.labels["bin"][known])
        return np.nan if np.isnan(explained).any() else (explained > threshold).mean()

    return Statistic(function, smallest_effect, mask=mask, prepare=prepare)


@_checked
def spatial_information(
    position: str = "position", *, bins: Bins = 20, smallest_effect: FromZero = 0.05, mask: Any = None
) -> Statistic:
    """Skaggs's information in bits, averaged over the units that are ever active. `position` may also name places.

    Args:
        position: a label.
        bins: along each of its columns.
        smallest_effect: the least difference that matters.
        mask: the steps to use, in place of the audit's.

    Examples:
        >>> statistic = il.statistics.spatial_information("position", bins=5)
        >>> value = statistic(states_of(model), episodes)
    """

    def prepare(episodes: Episodes) -> Episodes:
        return replace(episodes, labels={"bin": labels.bins_of(episodes, position, bins, equal_counts=False)})

    def function(states: np.ndarray, episodes: Episodes) -> float:
        known = episodes.labels["bin"] >= 0
        bits = tuning.information(tuning.as_rates(states[known]), episodes.labels["bin"][known])
        return 0.0 if np.isnan(bits).all() else np.nanmean(bits)

    return Statistic(function, smallest_effect, mask=mask, prepare=prepare, shuffle=shuffles.shifted_recording)


@_checked
def gridness(
    position: str = "position",
    *,
    bins: Annotated[int, whole(8, 100)] = 20,
    threshold: Annotated[float, number("a grid score, from −2 to 2", ge=-2, le=2)] = 0.37,
    form: Literal["mean", "minmax"] = "mean",
    smallest_effect: FromZero = 0.05,
    mask: Any = None,
) -> Statistic:
    """The share of units whose grid score is above `threshold`, in maps of the square that holds the positions.

    Args:
        position: a label with two columns.
        bins: along each side of a unit's map.
        threshold: the grid score above which a unit counts.
        form: the score sets a map's match to itself when turned by 60° and 120° against that at 30°, 90° and 150°.
            `mean` takes the means of the two, and `minmax` the least of the first and the greatest of the second.
        smallest_effect: the least difference that matters.
        mask: the steps to use, in place of the audit's.

    Examples:
        >>> statistic = il.statistics.gridness("position", bins=10)
        >>> value = statistic(states_of(model), episodes)
    """

    def prepare(episodes: Episodes) -> Episodes:
        places = labels.numbers_of(episodes, position)
        if places.shape[1] != 2:
            raise InputError(f"A grid score needs positions with two columns, and {position!r} has {places.shape[1]}.")
        low, high = np.nanmin(places, axis=0), np.nanmax(places, axis=0)
        return replace(episodes, labels={"position": (2 * places - low - high) / (high - low).max() * HALF_SIDE})

    def function(states: np.ndarray, episodes: Episodes) -> float:
        known = np.isfinite(episodes.labels["position"][:, 0])
        activity = states[known].astype(np.float64) - states[0]
        activity -= activity.mean(axis=0)  # so that a bin which was never visited has the unit's mean
        maps = grids.rate_maps(episodes.labels["position"][known], activity, bins)
        return (getattr(grids.gridness(grids.autocorrelograms(maps)), form) > threshold).mean()

    shuffle = shuffles.shifted_recording
    return Statistic(function, smallest_effect, mask=mask, prepare=prepare, shuffle=shuffle, splits=8)


@_checked
def time_cells(
    time: str | None = None,
    *,
    bins: Bins = 20,
    reliability: Fraction = 0.5,
    smallest_effect: FromZero = 0.05,
    mask: Any = None,
) -> Statistic:
    """The share of units that are tuned to the time, with curves that correlate above `reliability`.

    Args:
        time: a label, such as the time since a delay began. By default it is the step's number in its episode.
        bins: of the time.
        reliability: the least correlation between a unit's curves in two halves of the episodes.
        smallest_effect: the least difference that matters.
        mask: the steps to use, in place of the audit's.

    Examples:
        >>> statistic = il.statistics.time_cells(bins=10)
        >>> value = statistic(states_of(model), episodes)
    """

    def prepare(episodes: Episodes) -> Episodes:
        if episodes.lengths.max() < 3:
            raise InputError("Time cells need episodes of 3 steps or more.")
        if time is not None:
            return replace(episodes, labels={"bin": labels.bins_of(episodes, time, bins, equal_counts=True)})
        clock = episodes.labels.get(UNMASKED_CLOCK, episodes.clock)
        return replace(episodes, labels={"bin": tuning.quantile_bins(clock, bins)})

    def function(states: np.ndarray, episodes: Episodes) -> float:
        known = episodes.labels["bin"] >= 0
        lengths = np.unique(episodes.episode_index[known], return_counts=True)[1]
        return tuning.time_cells(states[known], episodes.labels["bin"][known], lengths, reliability).mean()

    shuffle = shuffles.shifted_episodes
    return Statistic(function, smallest_effect, mask=mask, prepare=prepare, shuffle=shuffle, splits=8)


@_checked
def regression(
    variable: str,
    *,
    noise: FromZero = 0.0,
    score: Literal["r2", "squared_error"] = "r2",
    smallest_effect: FromZero | None = None,
    mask: Any = None,
) -> Statistic:
    """How well least squares with no penalty predicts `variable` in held-out episodes, as many papers report it.

    Args:
        variable: a label that holds numbers or vectors.
        noise: the SD of noise that is added to each unit, as a share of that unit's own SD.
        score: `r2` is 1 − Σ error² / Σ (label − its mean)², over all its columns and floored at 0.
            `squared_error` is the mean of error², which tells networks apart where R² is near 1.
        smallest_effect: the least difference that matters; by default 0.05 of R², or 5% of the error.
        mask: the steps to use, in place of the audit's.

    Examples:
        >>> statistic = il.statistics.regression("position", noise=0.05)
        >>> value = statistic(states_of(model), episodes)
    """

    def prepare(episodes: Episodes) -> Episodes:
        return replace(episodes, labels={"value": labels.numbers_of(episodes, variable)})

    def function(states: np.ndarray, episodes: Episodes) -> float:
        known = np.isfinite(episodes.labels["value"][:, 0])
        values, fold = episodes.labels["value"][known], labels.halves(episodes, known)
        if (rows := np.bincount(fold).min()) < 2 * (states.shape[1] + 1):
            raise InputError(
                f"Least squares needs twice as many rows as units, and has {rows} for {states.shape[1]}. Give more "
                "episodes, or read the label's own probe, which has a penalty."
            )
        error = population.held_out_error(states[known], values, fold, noise)
        if score == "squared_error":
            return error
        return max(1 - error / values.var(axis=0).mean(), 0.0)

    if smallest_effect is None and score == "r2":
        smallest_effect = 0.05
    return Statistic(function, smallest_effect, mask=mask, prepare=prepare, shuffle=None, splits=8)


@_checked
def cka(reference: Any, *, smallest_effect: FromZero = 0.05, mask: Any = None) -> Statistic:
    """Linear centred kernel alignment with `reference`: a label's name, or an array such as recorded neurons.

    Args:
        reference: a label's name, or an array with one row a step.
        smallest_effect: the least difference that matters.
        mask: the steps to use, in place of the audit's.

    Examples:
        >>> statistic = il.statistics.cka("position")
        >>> value = statistic(states_of(model), episodes)
    """
    named = isinstance(reference, str)

    def prepare(episodes: Episodes) -> Episodes:
        return replace(episodes, labels={"reference": labels.numbers_of(episodes, reference if named else "reference")})

    def function(states: np.ndarray, episodes: Episodes) -> float:
        known = np.isfinite(episodes.labels["reference"][:, 0])
        return population.linear_cka(states[known], episodes.labels["reference"][known])

    arrays = None if named else {"reference": reference}
    return Statistic(function, smallest_effect, mask=mask, arrays=arrays, prepare=prepare)


@_checked
def stable_points(
    *, input: Any = None, starts: Starts = 256, tolerance: Tolerance = 1e-6, smallest_effect: FromZero = 0.5
) -> Statistic:
    """How many stable fixed points the network has at a constant `input`.

    Args:
        input: the constant input, as one step's observation. By default it is zero, if the episodes show that.
        starts: from how many states to search.
        tolerance: as in `fixed_points`.
        smallest_effect: the least difference that matters.

    Examples:
        >>> statistic = il.statistics.stable_points(starts=16)
        >>> value = statistic(model, episodes)
    """

    def count(found: FixedPoints) -> float:
        if any(not line.unstable for line in found.lines):
            raise InputError(
                "It has an attracting line of fixed points, which has no count. Use slowest_time_constant."
            )
        if found.incomplete:
            raise InputError(f"It has at least {found.stable.sum()} stable points. {INCOMPLETE}")
        return found.stable.sum()

    return _of_fixed_points(count, input, starts, tolerance, smallest_effect)


@_checked
def slowest_time_constant(
    *, input: Any = None, starts: Starts = 256, tolerance: Tolerance = 1e-6, smallest_effect: FromZero | None = None
) -> Statistic:
    """The longest −1 / ln|λ| at any stable fixed point or along any attracting line, in steps, up to a million.

    Args:
        input: the constant input, as one step's observation. By default it is zero, if the episodes show that.
        starts: from how many states to search.
        tolerance: as in `fixed_points`.
        smallest_effect: the least difference that matters; by default 5% of the statistic's size.

    Examples:
        >>> statistic = il.statistics.slowest_time_constant(starts=16)
        >>> value = statistic(model, episodes)
    """

    def slowest(found: FixedPoints) -> float:
        constants = [
            *found.time_constants[found.unstable == 0, 0],
            *(each.time_constant for each in found.lines if not each.unstable),
        ]
        if not constants:
            raise InputError("It has no stable fixed point at this input.")
        return min(max(constants), 1 / MARGIN)

    return _of_fixed_points(slowest, input, starts, tolerance, smallest_effect)


def _of_fixed_points(
    measure: Callable[[FixedPoints], float], constant: Any, starts: int, tolerance: float, effect: float | None
) -> Statistic:
    def prepare(episodes: Episodes) -> Episodes:
        constant_input(constant, episodes)
        if constant is None and lacks_zero(episodes):
            raise InputError(UNSEEN_ZERO)
        return replace(episodes, labels={})

    def function(network: Network, episodes: Episodes) -> float:
        # The episodes say only where the search starts, so its own luck belongs in the interval too.
        seed = zlib.crc32(episodes.observations.tobytes())
        given = {"input": constant, "starts": starts, "tolerance": tolerance, "seed": seed}
        return measure(fixed_points(episodes=episodes, **network._asdict(), **given))

    return Statistic(function, effect, prepare=prepare, shuffle=None, splits=3, needs_network=True)


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _with_sides(variable: str, conditions: Names, most: float = np.inf) -> Callable[[Episodes], Episodes]:
    """Labels each step with its `condition`, the `side` that the variable gives it, and a number for the `rest`."""

    def prepare(episodes: Episodes) -> Episodes:
        found = labels.conditions_of(episodes, [variable, *(name for name in _listed(conditions) if name != variable)])
        sizes = np.bincount(found.table[:, 0])
        if len(sizes) != 2:
            raise InputError(f"Label {variable!r} has {len(sizes)} values, where two are needed. Recode or mask it.")
        if sizes.min() < 2 or sizes.max() > most:
            needed = "at least 2" if sizes.min() < 2 else f"at most {most}"
            raise InputError(
                f"The values of {variable!r} occur in {sizes[0]} and {sizes[1]} conditions, and each needs {needed}. "
                "Name other labels as the conditions."
            )
        rest = np.unique(found.table[:, 1:], axis=0, return_inverse=True)[1].ravel()
        about = {"side": found.table[found.of_step, 0], "rest": rest[found.of_step]}
        return replace(episodes, labels=found.as_labels() | about)

    return prepare


def _by_condition(episodes: Episodes, name: str) -> np.ndarray:
    """(conditions,): a label that is the same at all the steps of a condition."""
    present, first = np.unique(episodes.labels["condition"], return_index=True)
    return episodes.labels[name][first[present >= 0]]
