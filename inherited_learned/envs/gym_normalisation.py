"""The running statistics by which an environment's wrappers normalise observations and rewards.

They are part of a trained agent, though the environment holds them, and would go on changing with every step.
"""

import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from inherited_learned.errors import InputError

_UNFITTED = (
    "The environment's normalisation has never seen an observation, and playing does not update it, so it changes "
    "nothing. If the agent was trained with one, pass the environment of its training, or load those statistics."
)


@contextmanager
def fixed_normalisation(env: Any) -> Iterator[None]:
    """Within, no wrapper's running mean and variance are updated. Those that cannot be reached are refused."""
    parts = list(_parts(env))
    for part in parts:
        _require_in_reach(part)
        if _would_learn(part) and not normalises(part):
            warnings.warn(_UNFITTED, stacklevel=5)
    running = {id(each): each for part in parts for value in vars(part).values() for each in _statistics(value)}
    changing = [each for each in running.values() if "update" not in vars(each)]
    for statistics in changing:
        statistics.update = lambda *_: None
    try:
        yield
    finally:
        for statistics in changing:
            del statistics.update


def normalises(env: Any) -> bool:
    """Whether it normalises observations, by statistics that have seen some."""
    return any(each.count >= 1 for part in _parts(env) for each in _of_observations(part))


def reward_scale(env: Any) -> float:
    """What Gymnasium's wrappers divide a single environment's rewards by."""
    wrappers = [part for part in _parts(env) if "return_rms" in vars(part)]
    return math.prod(math.sqrt(each.return_rms.var + each.epsilon) for each in wrappers)


def _parts(env: Any) -> Iterator[Any]:
    """It and all that it wraps, in this process. Attributes are read by `vars`, since wrappers pass on the others."""
    if not hasattr(env, "__dict__"):
        return
    yield env
    held = vars(env)
    for inner in (held.get("env"), held.get("venv"), *(held.get("envs") or ())):
        yield from _parts(inner)


def _statistics(value: Any) -> list[Any]:
    """The running statistics that an attribute holds: itself, or one for each entry of a dict."""
    values = list(value.values()) if type(value) is dict else [value]
    return [each for each in values if _is_running(each)]


def _is_running(value: Any) -> bool:
    held = getattr(value, "__dict__", None)
    return isinstance(held, Mapping) and {"mean", "var", "count"} <= held.keys() and hasattr(value, "update")


def _of_observations(part: Any) -> list[Any]:
    held = vars(part)
    return _statistics(held.get("obs_rms")) if held.get("norm_obs", True) else []


def _would_learn(part: Any) -> bool:
    """Whether it normalises observations, and its user has not switched off the updates."""
    held = vars(part)
    return bool(_of_observations(part)) and held.get("training", True) and held.get("_update_running_mean", True)


def _require_in_reach(part: Any) -> None:
    if "processes" not in vars(part):
        return
    call = getattr(part, "env_method", None) or part.call
    if any("NormalizeObservation" in wrappers for wrappers in call("__str__")):
        raise InputError(
            "The environment's parts normalise their observations in other processes, where playing would change "
            "their statistics. Pass one that runs in this process, with the same statistics."
        )
