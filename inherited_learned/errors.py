"""The one kind of error that is shown to users without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user can put right. The message names the cause and the fix."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or lists them if none is near."""
    options = sorted(choices)
    near = get_close_matches(word, options, n=1)
    return f"Did you mean {near[0]}?" if near else f"Choose from: {', '.join(options)}."
