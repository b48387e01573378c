"""Read the files of a run folder, which a copy cut short, a full disk or a slip of the hand may have damaged."""

import json
import os
import re
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from inherited_learned.errors import InputError, describe

REPEAT = "Copy it again, or repeat the run's command."
_ENDINGS = {
    ".png": rb"IEND\xaeB`\x82\Z",
    ".html": rb"</html>",  # people add remarks after it
    ".json": rb"\n}\s*\Z",
    ".tsv": rb"\n\Z",
    ".yaml": rb"\n\Z",
}
_TAIL_BYTES = 4096

adapter: Callable[[Any], TypeAdapter] = cache(TypeAdapter)


class Damaged(InputError):
    """A file does not hold what it should."""

    def __init__(self, path: Path, fix: str = REPEAT) -> None:
        super().__init__(f"{path} is {'damaged' if path.exists() else 'missing'}. {fix}")


def read_json(path: Path, shape: Any = Any) -> Any:
    """What the file holds, or None if it is not there. It is checked against the type `shape`, but not converted."""
    try:
        stored = json.loads(path.read_bytes())
        adapter(shape).validate_python(stored)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError as error:
        raise Damaged(path) from error
    except OSError as error:  # the file may be sound, so nothing must be redone for this
        raise InputError(f"{describe(error)} Make it readable.") from error
    return stored


def looks_whole(path: Path) -> bool:
    """Whether a file ends as its kind does. Reading only the end keeps a thousand runs quick."""
    if path.suffix not in _ENDINGS:
        return zipfile.is_zipfile(path)  # arrays and weights, whose checksums are tested when they are loaded
    try:
        with path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            return bool(re.search(_ENDINGS[path.suffix], file.read()))
    except OSError:
        return False
