"""The statistics that `analysis.statistics` names: components that give a function of states and episodes."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from inherited_learned.auditing.measures.statistics.statistic import Statistic
from inherited_learned.components.component import Component
from inherited_learned.errors import InputError

_ARGUMENTS = ("states", "episodes")
_CONVENTION = (
    "It must take (states, episodes, **its keys), or else take its keys and return a function of (states, episodes) "
    "or an il.Statistic."
)


def checked_statistic(statistic: Component) -> Component:
    """With its options in canonical form, once it is known to give a statistic."""
    with statistic.blamed(_CONVENTION):
        if not _is_the_function(statistic) and set(_ARGUMENTS) & set(_parameters(statistic)):
            raise InputError(f"{statistic.target} takes ({', '.join(_parameters(statistic))}). {_CONVENTION}")
    statistic = statistic.checked(*_ARGUMENTS) if _is_the_function(statistic) else statistic.checked()
    build_statistic(statistic)
    return statistic


def build_statistic(statistic: Component) -> Any:
    """A function of (states, episodes), or a `Statistic` that holds one."""
    if _is_the_function(statistic):
        return _blaming(statistic, statistic)
    with statistic.blamed(_CONVENTION):
        built = statistic()
        function = getattr(built, "function", built)
        if not callable(function):
            raise InputError(f"{statistic.target} returned a {type(built).__name__}. {_CONVENTION}")
        inspect.signature(function).bind(*_ARGUMENTS)
    if statistic.is_builtin:
        return built
    blaming = _blaming(statistic, function)
    return replace(built, function=blaming) if isinstance(built, Statistic) else blaming


def _blaming(statistic: Component, function: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    """An error in a user's own code then fails the audit, and is not kept as the statistic's result."""

    def call(states: Any, episodes: Any) -> Any:
        with statistic.blamed(_CONVENTION):
            return function(states, episodes)

    return call


def _parameters(statistic: Component) -> tuple[str, ...]:
    return tuple(inspect.signature(statistic.function).parameters)


def _is_the_function(statistic: Component) -> bool:
    return _parameters(statistic)[:2] == _ARGUMENTS
