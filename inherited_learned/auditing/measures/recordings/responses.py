"""Recorded responses in any of their forms, set beside the network's cells."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inherited_learned.analysis.likeness import noise_variance
from inherited_learned.auditing.contrast import FEWEST_UNITS
from inherited_learned.auditing.measures.recordings.cells import Cells, Layout
from inherited_learned.data.arrays import as_array
from inherited_learned.data.episodes import Episodes, has_value
from inherited_learned.errors import InputError
from inherited_learned.networks.arrays import flat

_MOST_VALUES = 100_000_000  # cells × channels


@dataclass(frozen=True, eq=False)
class Responses:
    """Of the channels that vary, such as neurons or voxels."""

    cells: Cells
    values: np.ndarray  # (cells, channels)
    noise: np.ndarray | None  # (channels,): the part of their variance that repeats do not share, if there are any
    halves: tuple[np.ndarray, np.ndarray] | None  # the means of the even and of the odd repeats
    is_by_step: bool
    left_out: int = 0  # channels

    @property
    def explainable(self) -> float:
        """The mean share of a channel's variance that is no noise; NaN if that is unknown."""
        if self.noise is None:
            return np.nan
        return float((1 - self.noise / self.values.var(axis=0, ddof=1)).mean().clip(0, 1))


def responses_of(recordings: Any, layout: Layout, repeats: bool, episodes: Episodes, mask: np.ndarray) -> Responses:
    """They are by step if they fit the steps, and no argument says that they are averages."""
    if isinstance(recordings, Mapping):
        if layout.order is not None:
            raise InputError("The keys of the recordings give their order. Drop order=.")
        layout = replace(layout, order=list(recordings))
        recordings = _stacked([_numbers(each) for each in recordings.values()], repeats)
    if not repeats and layout.times is None and layout.order is None:
        by_step = flat(recordings, episodes, axes=2)
        if by_step is not None:
            return _varying(_by_step(_numbers(by_step), layout, episodes, mask))
    return _varying(_averaged(_numbers(recordings), layout, repeats, episodes, mask))


def _numbers(given: Any) -> np.ndarray:
    try:
        values = as_array(given)
    except ValueError:
        raise InputError("The recordings are ragged, and do not fit the episodes. Pad them with NaN.") from None
    if values.dtype.kind not in "biuf" or np.isinf(values).any():
        raise InputError("The recordings must be finite numbers, with NaN where there is none.")
    if values.size > _MOST_VALUES:
        raise InputError(f"The recordings have {values.size:,} values, and the limit is {_MOST_VALUES:,}. Bin them.")
    return values.astype(np.float64)


def _stacked(by_condition: list[np.ndarray], repeats: bool) -> np.ndarray:
    """With the repeats first, of which the conditions may have different numbers."""
    if repeats and by_condition and all(each.ndim for each in by_condition):
        most = max(map(len, by_condition))
        by_condition = [np.r_[each, np.full((most - len(each), *each.shape[1:]), np.nan)] for each in by_condition]
    if len({each.shape for each in by_condition}) != 1:
        raise InputError("The recordings must have one shape in all the conditions. Pad them with NaN.")
    return np.stack(by_condition, axis=int(repeats))


def _by_step(values: np.ndarray, layout: Layout, episodes: Episodes, mask: np.ndarray) -> Responses:
    is_recorded, clock = mask & ~np.isnan(values).all(axis=1), layout.clock(episodes)
    if layout.conditions is None:
        condition = _repeated_inputs(episodes)
        holds_out_conditions = condition is not None and condition.max() + 1 >= FEWEST_UNITS
    else:
        condition, holds_out_conditions = _of_episodes(layout, episodes), True
        is_recorded &= has_value(layout.label(episodes))
    rows, noise = np.flatnonzero(is_recorded), None
    if condition is not None and len(rows):
        noise = noise_variance(values[rows], (condition * (np.ptp(clock) + 1) + clock)[rows])
    cells = Cells.of_steps(rows, clock, condition[rows] if holds_out_conditions and condition is not None else None)
    return Responses(cells, values[rows], noise, None, is_by_step=True)


def _of_episodes(layout: Layout, episodes: Episodes) -> np.ndarray:
    """(steps,) codes of conditions that last for whole episodes, since neighbouring steps must not be parted."""
    label = layout.label(episodes)
    codes, known = np.unique(label, return_inverse=True)[1], has_value(label)
    if np.diff(codes[known])[np.diff(episodes.episode_index[known]) == 0].any():
        raise InputError(
            f"{layout.conditions!r} changes within an episode, so to hold out its values would part neighbouring "
            "steps. Drop conditions=, or give the recordings' averages for each condition."
        )
    if codes.max() + 1 == episodes.steps and np.diff(codes).min() < 0:
        raise InputError(
            "The recordings may be in the order of the samples, or of the conditions. Say which in order=."
        )
    return codes


def _repeated_inputs(episodes: Episodes) -> np.ndarray | None:
    """(steps,): a number for each distinct sequence of inputs, if these are at most half as many as the episodes."""
    seen: dict[bytes, int] = {}
    parts = np.split(episodes.observations, episodes.offsets[1:-1])
    codes = np.array([seen.setdefault(part.tobytes(), len(seen)) for part in parts])
    return codes[episodes.episode_index] if 1 < len(seen) <= len(episodes) / 2 else None


def _averaged(values: np.ndarray, layout: Layout, repeats: bool, episodes: Episodes, mask: np.ndarray) -> Responses:
    cells = layout.cells(episodes, mask)
    wanted = (len(cells) // layout.bins, *([] if layout.times is None else [layout.bins]))
    if values.shape[int(repeats) : -1] != wanted:
        axes = ["repeats"] * repeats + [f"{wanted[0]} {'conditions' if layout.conditions else 'episodes'}"]
        axes += [f"{size} times" for size in wanted[1:]]
        raise InputError(
            f"The recordings have the shape {values.shape}. Give ({episodes.steps} steps, channels), "
            "(episodes, time, channels) with the network's own steps, or "
            f"({', '.join(axes)}, channels). Other axes are declared with conditions=, times= and repeats=True."
        )
    trials = values.reshape(-1, len(cells), values.shape[-1])
    is_recorded = ~np.isnan(trials).all(axis=(0, 2))
    layout.require_covered(cells, is_recorded)
    trials, offsets = _without_offsets(trials[:, is_recorded])
    means, counts = _means(trials), np.isfinite(trials).sum(axis=0)
    noise, halves, freedom = None, None, ((counts - 1).clip(min=0).sum(axis=0) - offsets).clip(min=0)
    if freedom.any():
        within = np.nansum((trials - means) ** 2, axis=(0, 1)) / np.where(freedom, freedom, np.nan)
        noise = within * (1 / counts.clip(min=1)).mean(axis=0)
        is_odd = np.isfinite(trials).cumsum(axis=0) % 2 == 1
        halves = _means(np.where(is_odd, trials, np.nan)), _means(np.where(is_odd, np.nan, trials))
    return Responses(cells.select(is_recorded), means, noise, halves, is_by_step=False)


def _without_offsets(trials: np.ndarray) -> tuple[np.ndarray, int]:
    """Whole repeats are brought to one level in each channel, and the degrees of freedom that this takes are counted.

    A baseline that differs between repeats adds the same to every cell's mean, so it is no noise in those.
    """
    is_whole = (np.isnan(trials) == np.isnan(trials).all(axis=0)).all(axis=(1, 2))
    if is_whole.sum() < 2:
        return trials, 0
    levels, levelled = trials[is_whole].mean(axis=1, keepdims=True), trials.copy()
    levelled[is_whole] -= np.nan_to_num(levels - levels.mean(axis=0))
    return levelled, int(is_whole.sum()) - 1


def _means(trials: np.ndarray) -> np.ndarray:
    counts = np.isfinite(trials).sum(axis=0)
    return np.nansum(trials, axis=0) / np.where(counts, counts, np.nan)


def _varying(responses: Responses) -> Responses:
    values, gaps = responses.values, np.isnan(responses.values)
    if len(values) < 3:
        raise InputError("The recordings have fewer than three steps or conditions that are neither NaN nor masked.")
    if len(partial := np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))):
        raise InputError(
            f"Channel {partial[0]} of the recordings is NaN where others are not. Leave it out, or give channels that "
            "were recorded apart a statistic of their own."
        )
    kept = np.ptp(np.nan_to_num(values), axis=0) > 0
    if not kept.any():
        raise InputError("The recordings never vary.")
    noise, halves = responses.noise, responses.halves
    return replace(
        responses,
        values=values[:, kept],
        noise=None if noise is None else noise[kept],
        halves=halves and (halves[0][:, kept], halves[1][:, kept]),
        left_out=int((~kept).sum()),
    )
