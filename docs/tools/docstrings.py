"""Passages of the reference that are kept beside the code that they describe."""

import inspect
from importlib import import_module

MODULES = (
    "runs.storage",
    "tasks",
    "tasks.arena",
    "tasks.choices",
    "tasks.episodes",
    "tasks.maze",
    "tasks.play",
)


def values() -> dict[str, str]:
    """Each module's docstring, without its first line."""
    texts = {name: inspect.getdoc(import_module(f"inherited_learned.{name}")) or "" for name in MODULES}
    return {name: text.partition("\n\n")[2] for name, text in texts.items()}
