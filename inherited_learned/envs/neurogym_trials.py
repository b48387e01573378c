"""Trials of a NeuroGym task as plain episodes, by the route that a user's own environment takes."""

import warnings
from dataclasses import replace
from numbers import Real
from typing import Annotated, Any

import numpy as np

from inherited_learned.components.options import EpisodeCount, Name, Seed, text
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError, describe, suggest


def trials(
    task: Annotated[str, text("a NeuroGym task, such as DelayMatchSample-v0")],
    episodes: EpisodeCount,
    data_seed: Seed,
    period: Name | None = None,
    arguments: dict[str, Any] | None = None,
) -> Episodes:
    """One episode for each trial. The actions are the task's own targets, and the labels are what it says of a trial.

    A label is scored only in `period`, by default a trial's last. `arguments` go to the task, as `dt` and `timing` do.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="gymnasium")  # about rendering, and how NeuroGym uses wrappers
        env = _made(task, arguments or {})
        env.get_wrapper_attr("seed")(data_seed)
        if hasattr(env.unwrapped, "new_block"):  # the first was drawn as the task was made, before it had a seed
            env.unwrapped.new_block()
        return _drawn(env, task, episodes, period)


def _drawn(env: Any, task: str, episodes: int, period: str | None) -> Episodes:
    observations, actions, facts, scored = [], [], [], []
    for _ in range(episodes):
        facts.append(env.get_wrapper_attr("new_trial")() or {})
        inner = env.unwrapped
        if getattr(inner, "gt", None) is None or np.max(inner.gt) >= getattr(env.action_space, "n", -np.inf):
            raise InputError(f"env.task={task} has no discrete target action at each step. Choose another task.")
        if period is not None and period not in inner.start_ind:
            raise InputError(f"env.task={task} has no period {period}. {suggest(period, inner.start_ind)}")
        observations.append(np.array(inner.ob).reshape(len(inner.ob), -1))
        actions.append(np.array(inner.gt))
        steps = np.arange(len(inner.ob))
        chosen = period or max(
            inner.start_ind, key=lambda name: (inner.end_ind[name] == len(steps), -inner.start_ind[name])
        )
        scored.append((inner.start_ind[chosen] <= steps) & (steps < inner.end_ind[chosen]))
    labels = {}
    for name in facts[0]:
        values: list[Any] = [fact.get(name) for fact in facts]
        if all(isinstance(value, Real | str | np.bool_) for value in values) and len(set(values)) > 1:
            gap = "" if isinstance(values[0], str) else np.nan
            labels[name] = [np.where(steps, value, gap) for steps, value in zip(scored, values, strict=True)]
    found = Episodes.from_arrays(observations, actions, labels)
    return replace(found, action_names=tuple(map(str, range(env.action_space.n))))


def _made(task: str, arguments: dict[str, Any]) -> Any:
    try:
        import neurogym
        from neurogym.envs.registration import all_envs
    except ModuleNotFoundError as error:
        raise InputError("env=neurogym needs an extra: pip install '.[neurogym]'") from error
    names = all_envs(contrib=True, collections=True)
    name = task if task in names else f"{task}-v0"
    if name not in names:
        raise InputError(f"NeuroGym has no task {task}. {suggest(name, all_envs())}")
    try:
        return neurogym.make(name, **arguments)
    except (TypeError, ValueError) as error:
        raise InputError(f"NeuroGym cannot make {name} ({describe(error)[:160]}). Check env.arguments.") from error
