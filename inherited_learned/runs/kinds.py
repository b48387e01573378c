"""Find the kind of task for an environment, or for a stored run. Each kind is a subclass of `Task` with a `name`."""

import pkgutil
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any

from inherited_learned.components.component import Component
from inherited_learned.components.options import fields_of
from inherited_learned.runs.task import Task

_BUILT_IN = "inherited_learned.tasks"  # each folder there defines its kinds in `task.py`


def kinds() -> list[type[Task]]:
    """Ours, and any that a user's module has defined. A subclass comes before its base, and a later one first."""
    _import_built_in()
    return [kind for kind in _descendants(Task) if "name" in vars(kind)]


def kind_for(env: Component, returned: Any) -> type[Task] | None:
    """`returned` is the type that the environment returns, or None if that is not known yet."""
    return next((kind for kind in kinds() if kind.claims(env, returned if isinstance(returned, type) else None)), None)


def kind_in(header: Mapping[str, Any]) -> type[Task] | None:
    """The one that wrote a data set's file with this header."""
    return next((kind for kind in kinds() if kind.name in header), None)


def task_keys() -> set[str]:
    """The keys under `env` that are for the task, and reach an environment only if it names them."""
    return {key for kind in kinds() for key in fields_of(kind.sections["env"])}


@cache
def _import_built_in() -> None:
    for folder in pkgutil.iter_modules(import_module(_BUILT_IN).__path__):
        import_module(f"{_BUILT_IN}.{folder.name}.task")


def _descendants(base: type[Task]) -> Iterator[type[Task]]:
    for child in reversed(base.__subclasses__()):
        yield from _descendants(child)
        yield child
