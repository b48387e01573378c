"""Call an environment that draws its trials, and check what it gives."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from inherited_learned.components.component import Component
from inherited_learned.data.episodes import Episodes, offsets_of
from inherited_learned.envs.episode_dataset import trainable
from inherited_learned.errors import InputError

_STORED = 2048  # trials, unless the environment's file has the key `episodes`
_AT_ONCE = 64


def stored_trials(env: Component) -> Any:
    """Those that a run validates on and audits.

    A user's function may draw something once for a whole batch, such as a delay. So it is called many times, as
    training calls it. Ours draw each trial by itself.
    """
    total, rng = env.options.get("episodes") or _STORED, np.random.default_rng(0)
    count = total if env.is_builtin else _AT_ONCE
    first = env(episodes=count, rng=rng)
    if not isinstance(first, Episodes):
        return first
    batches = [checked_batch(first, count)]
    while len(batches) * count < total:
        batches.append(checked_batch(env(episodes=count, rng=rng), count))
    return _joined(batches).select(np.arange(total))


def checked_batch(drawn: Any, count: int) -> Episodes:
    """With the types that training needs."""
    if not isinstance(drawn, Episodes):
        raise InputError(f"It returned a {type(drawn).__name__}. Return Episodes at every call.")
    if len(drawn) != count:
        raise InputError(
            f"It was asked for {count} episodes, and returned {len(drawn)}. Return as many as `episodes` says, with "
            "the arrays as (episodes, time, ...)."
        )
    return trainable(drawn)


def require_alike(first: Episodes, second: Episodes) -> None:
    """One network must be able to take both."""
    if first.observations.shape[1:] != second.observations.shape[1:]:
        shapes = f"{first.observations.shape[1:]} and {second.observations.shape[1:]}"
        raise InputError(f"A step's observation has the shapes {shapes} in two batches. Give it one shape.")
    if _form(first) != _form(second):
        fix = "Give them one form, and say which with from_arrays(..., continuous=)."
        raise InputError(f"The actions are {_form(first)} in one batch and {_form(second)} in another. {fix}")


def recoded(episodes: Episodes, names: tuple[str, ...] | None) -> Episodes:
    """Words for actions are coded by those that a batch happens to hold. One that `names` lack gets the next code."""
    if not (names and episodes.action_names) or episodes.action_names == names:
        return episodes
    codes = [names.index(name) if name in names else len(names) for name in episodes.action_names]
    return replace(episodes, actions=np.array([*codes, -1])[episodes.require_actions()], action_names=names)


def _form(episodes: Episodes) -> str:
    if episodes.actions is None:
        return "missing"
    return f"{episodes.actions.shape[1]} amounts a step" if episodes.is_continuous else "classes"


def _joined(batches: Sequence[Episodes]) -> Episodes:
    first, named = batches[0], {each.action_names for each in batches}
    names = first.action_names if len(named) == 1 else tuple(sorted({name for each in named for name in each or ()}))
    for batch in batches:
        require_alike(first, batch)
    batches = [recoded(each, names) for each in batches]

    def joined(what: str, parts: Sequence[Any]) -> Any:
        if all(part is None for part in parts):
            return None
        if len({None if part is None else (part.shape[1:], part.dtype.kind == "U") for part in parts}) > 1:
            raise InputError(f"Two batches differ in the form of {what}. Give it in one form, in all of them.")
        return np.concatenate(parts)

    fields = ("observations", "actions", "weights", "groups")
    arrays = {name: joined(name, [getattr(each, name) for each in batches]) for name in fields}
    labels = dict.fromkeys(name for each in batches for name in each.labels)
    return replace(
        first,
        **arrays,
        offsets=offsets_of(np.concatenate([each.lengths for each in batches])),
        labels={name: joined(f"label {name!r}", [each.labels.get(name) for each in batches]) for name in labels},
        action_names=names,
    )
