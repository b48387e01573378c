"""The errors that are shown to users without a traceback of ours."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user can put right. The message names the cause and the fix.

    Examples:
        >>> try:
        ...     il.audit(model, episodes, seeds=1)
        ... except il.InputError as error:
        ...     print(error)
        This audit has no option 'seeds'. Did you mean seed?
    """


class NothingToAudit(InputError):
    """A run's episodes have no label that an audit could test. Its other analyses stand without one."""


class UserCodeError(Exception):
    """A user's own component raised. The message names its YAML file, and holds their part of the traceback."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or lists them if none is near."""
    options = sorted(choices)
    near = get_close_matches(word, options, n=1)
    return f"Did you mean {near[0]}?" if near else f"Choose from: {', '.join(options)}."


def describe(error: BaseException) -> str:
    """One line for a summary."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"The disk or quota is full ({error.filename or error.strerror}). Free space and repeat the command."
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}."
    first_line = next(iter(str(error).splitlines()), "")
    return str(error) if isinstance(error, InputError | UserCodeError) else f"{type(error).__name__}: {first_line}"


def counted(count: int, noun: str) -> str:
    """Such as "1 run" or "2 runs"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
