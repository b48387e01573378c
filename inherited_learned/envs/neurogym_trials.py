"""Trials of a NeuroGym task as plain episodes, by the route that a user's own environment takes."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Annotated, Any, NamedTuple

import numpy as np
from sklearn.metrics import r2_score

from inherited_learned.components.options import EpisodeCount, Name, Rule, Seed
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.scores import scored_by
from inherited_learned.errors import InputError, describe, suggest

_RULE = "task"  # the label that says which of several tasks a trial is of
_FIXATE = 0
_Tasks = Annotated[
    Name | list[Name], Rule("a NeuroGym task such as DelayMatchSample-v0, yang19, or a list in brackets")
]


class _Trial(NamedTuple):
    observations: np.ndarray
    targets: np.ndarray
    facts: dict[str, Any]
    scored: np.ndarray  # mask of the steps at which its facts are labels


def worst_accuracy(outputs: np.ndarray, episodes: Episodes) -> float:
    """The share of trials that are right, in the worst task, and apart for trials that need a response and that do not.

    A trial is right if the likeliest action is the target at its first step, and at its last response or else its
    last step. So neither always fixating nor always responding earns anything. For amounts it is R².
    """
    if episodes.is_continuous:
        return float(r2_score(episodes.actions, outputs, multioutput="variance_weighted"))
    targets, first, last = episodes.require_actions(), episodes.offsets[:-1], episodes.offsets[1:] - 1
    responses = np.maximum.reduceat(np.where(targets != _FIXATE, np.arange(episodes.steps), -1), first)
    is_hit, responds = outputs.argmax(axis=1) == targets, responses >= 0
    is_right = is_hit[first] & is_hit[np.where(responds, responses, last)]
    tasks = episodes.labels[_RULE][last] if _RULE in episodes.labels else np.zeros(len(episodes))
    kinds = 2 * np.unique(tasks, return_inverse=True)[1] + responds
    return min(float(is_right[kinds == kind].mean()) for kind in np.unique(kinds))


@scored_by(worst_accuracy)
def trials(
    task: _Tasks,
    episodes: EpisodeCount,
    data_seed: Seed,
    period: Name | None = None,
    arguments: dict[str, Any] | None = None,
) -> Episodes:
    """One episode for each trial. The actions are the task's own targets, and the labels are what it says of a trial.

    With several tasks, each trial is of one at random, which a one-hot rule after the observation tells the network.
    A label is scored only in `period`, by default a trial's last. `arguments` go to the task, as `dt` and `timing` do.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="gymnasium")  # about rendering, and how NeuroGym uses wrappers
        names = _names([task] if isinstance(task, str) else task)
        envs = [_made(name, arguments or {}, data_seed + number) for number, name in enumerate(names)]
        _require_alike(envs, names)
        rules = np.random.default_rng(data_seed).integers(len(envs), size=episodes)
        drawn = [_trial(envs[rule], names[rule], period) for rule in rules]
    observations, labels = [each.observations for each in drawn], _labels(drawn)
    if len(envs) > 1:
        told = np.eye(len(envs))[rules]
        observations = [
            np.c_[seen, np.tile(rule, (len(seen), 1))] for seen, rule in zip(observations, told, strict=True)
        ]
        labels[_RULE] = [names[rule].removesuffix("-v0") for rule in rules]
    classes = getattr(envs[0].action_space, "n", None)
    found = Episodes.from_arrays(observations, [each.targets for each in drawn], labels, continuous=classes is None)
    return found if classes is None else replace(found, action_names=tuple(map(str, range(classes))))


def _trial(env: Any, name: str, period: str | None) -> _Trial:
    facts, inner = env.get_wrapper_attr("new_trial")() or {}, env.unwrapped
    if getattr(inner, "gt", None) is None or np.max(inner.gt) >= getattr(env.action_space, "n", np.inf):
        raise InputError(f"env.task={name} has no target action at each step. Choose another task.")
    if period is not None and period not in inner.start_ind:
        raise InputError(f"env.task={name} has no period {period}. {suggest(period, inner.start_ind)}")
    steps = np.arange(len(inner.ob))
    chosen = period or max(
        inner.start_ind, key=lambda each: (inner.end_ind[each] == len(steps), -inner.start_ind[each])
    )
    scored = (inner.start_ind[chosen] <= steps) & (steps < inner.end_ind[chosen])
    return _Trial(np.array(inner.ob).reshape(len(steps), -1), np.array(inner.gt), facts, scored)


def _labels(drawn: Sequence[_Trial]) -> dict[str, list[Any]]:
    """The facts that every trial has, and that vary."""
    labels = {}
    for name in drawn[0].facts:
        values: list[Any] = [each.facts.get(name) for each in drawn]
        if all(isinstance(value, Real | str | np.bool_) for value in values) and len(set(values)) > 1:
            gap = "" if isinstance(values[0], str) else np.nan
            labels[name] = [np.where(each.scored, value, gap) for each, value in zip(drawn, values, strict=True)]
    return labels


def _names(tasks: Sequence[str]) -> list[str]:
    """As NeuroGym registers them. A collection stands for all its tasks."""
    try:
        from neurogym.envs.registration import all_envs
    except ModuleNotFoundError as error:
        raise InputError("env=neurogym needs an extra: pip install '.[neurogym]'") from error
    known, names = all_envs(contrib=True, collections=True), []
    for task in tasks:
        found = [name for name in known if name in (task, f"{task}-v0") or name.startswith(f"{task}.")]
        if not found:
            raise InputError(f"NeuroGym has no task {task}. {suggest(task, all_envs())}")
        names += sorted(found)
    if not names:
        raise InputError("env.task is an empty list. Name at least one task.")
    return list(dict.fromkeys(names))


def _made(name: str, arguments: dict[str, Any], seed: int) -> Any:
    import neurogym

    try:
        env = neurogym.make(name, **arguments)
    except (TypeError, ValueError) as error:
        raise InputError(f"NeuroGym cannot make {name} ({describe(error)[:160]}). Check env.arguments.") from error
    env.get_wrapper_attr("seed")(seed % 2**32)
    if hasattr(env.unwrapped, "new_block"):  # the first was drawn as the task was made, before it had a seed
        env.unwrapped.new_block()
    return env


def _require_alike(envs: Sequence[Any], names: Sequence[str]) -> None:
    forms = [f"{env.observation_space.shape} inputs and the actions {env.action_space}" for env in envs]
    for name, form in zip(names, forms, strict=True):
        if form != forms[0]:
            raise InputError(f"{names[0]} has {forms[0]}, and {name} has {form}. Mix only tasks that are alike.")
