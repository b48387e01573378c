"""What is asked about the use of each label: at which steps it is swapped, and beside which other labels."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inherited_learned.auditing.options import Options
from inherited_learned.auditing.targets import Target, mask_of, targets_of
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError, suggest

UNNAMED_PERIOD = "the chosen steps"


@dataclass(frozen=True, eq=False)
class Question:
    """Does the network use this label, beyond those others?"""

    target: Target
    steps: np.ndarray  # (steps,) mask of where it is swapped
    others: tuple[Target, ...]  # to hold fixed, unless they determine it
    period: str = ""  # in words, if `swap_during` limits the steps


def questions_of(episodes: Episodes, targets: Sequence[Target], options: Options) -> list[Question]:
    """One for each audited label. What is wrong with `swap_during` or `hold_fixed` is found here."""
    audited = [target.name for target in targets]
    periods = _by_label("swap_during", options.swap_during, audited)
    given = _by_label("hold_fixed", options.hold_fixed, audited)
    holding = {name: audited if given[name] is None else _names(given[name]) for name in audited}
    named = dict.fromkeys(name for label, names in holding.items() for name in names if name != label)
    further = targets_of(episodes, options.but(labels=[name for name in named if name not in audited]))
    fixable = {
        each.name: _at_every_step(each, episodes, options) for each in (*targets, *further) if each.name in named
    }

    questions = []
    for target in targets:
        period = periods[target.name]
        steps = target.scored & _period_mask(period, episodes)
        if not steps.any():
            raise InputError(f"swap_during leaves no step at which {target.name!r} is scored. Widen it, or its mask.")
        others = tuple(fixable[name] for name in holding[target.name] if name != target.name)
        questions.append(Question(target, steps, others, _in_words(period)))
    return questions


def _by_label(option: str, value: Any, audited: Sequence[str]) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        return dict.fromkeys(audited, value)
    for name in value:
        if name not in audited:
            raise InputError(f"{option} names {name!r}, which is not audited. {suggest(str(name), audited)}")
    return {name: value.get(name) for name in audited}


def _names(given: Any) -> list[str]:
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple | set) or not all(isinstance(name, str) for name in names):
        raise InputError("hold_fixed takes a list of labels' names, or a dict of such lists by label. [] holds none.")
    return sorted(set(names))


def _in_words(period: Any) -> str:
    if period is None:
        return ""
    return repr(period) if isinstance(period, str) else UNNAMED_PERIOD


def _period_mask(period: Any, episodes: Episodes) -> np.ndarray:
    """As `mask`, or with a value for each step number."""
    longest = int(episodes.lengths.max())
    if isinstance(period, np.ndarray | list) and len(period) == longest and all(map(np.isscalar, period)):
        if longest == len(episodes):
            raise InputError("swap_during could be by episode or by step number. Give it as (episodes, time).")
        period = np.asarray(period)[episodes.clock]
    try:
        return mask_of(period, episodes)
    except InputError as error:
        raise InputError(f"In swap_during: {error}") from None


def _at_every_step(masked: Target, episodes: Episodes, options: Options) -> Target:
    """A label to hold fixed. Its mask says where it is to be probed, but it has its value elsewhere too."""
    name = masked.name
    outside = episodes.labels[name][~masked.scored]
    if len(np.unique(outside)) > 1:  # and so are no filler
        with suppress(InputError):
            kinds = {name: masked.kind, **options.kinds}
            (whole,) = targets_of(episodes, options.but(labels=[name], kinds=kinds, mask=None))
            return _throughout(masked if whole.doubt else whole, episodes)
    return _throughout(masked, episodes)


def _throughout(target: Target, episodes: Episodes) -> Target:
    """A label with one value an episode has it even at the steps where it was not given."""
    if target.scored.all():
        return target
    scored, index = np.flatnonzero(target.scored), episodes.episode_index
    example = np.full(len(episodes), -1)
    example[index[scored]] = scored
    values = target.values[example[index]]
    if not np.array_equal(values[scored], target.values[scored]):
        return target
    known = example[index] >= 0
    values[~known] = 0
    return replace(target, values=values, scored=known)
