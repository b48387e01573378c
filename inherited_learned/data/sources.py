"""Turn the paths, patterns or data frames that a user passes into tables."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Union

from inherited_learned.data.copies import refuse_repeated_files
from inherited_learned.data.tables import read_table, table_of
from inherited_learned.data.text_table import TextTable
from inherited_learned.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

PathOrFrame = Union[str, os.PathLike[str], "DataFrame"]
Paths = PathOrFrame | Iterable[PathOrFrame]


def tables_of(paths: Paths, names: list[str], charset: str | None) -> list[TextTable]:
    """The named columns of each file or data frame. None may be a copy of another."""
    is_one = isinstance(paths, str) or hasattr(paths, "columns") or not isinstance(paths, Iterable)
    entries: list = [paths] if is_one else list(paths)  # type: ignore[arg-type]
    if all(isinstance(entry, str | os.PathLike) for entry in entries):
        entries = files_of(entries)
    else:
        _require_frames(entries)

    def read(index: int, columns: list[str]) -> TextTable:
        if isinstance(entries[index], Path):
            return read_table(entries[index], columns, charset=charset)
        title = "DataFrame" if is_one else f"DataFrame {index + 1}"
        return table_of(entries[index], Path(title), columns, {name: [name] for name in columns})

    tables = [read(index, names) for index in range(len(entries))]
    refuse_repeated_files(tables, read)
    return tables


def files_of(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The files that these paths and glob patterns name. A pattern's matches are sorted."""
    files: dict[Path, Path] = {}
    for entry in paths:
        found = [path := Path(entry).expanduser()]
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name its files with a pattern, such as {path / '*.csv'}.")
        if not path.exists() and re.search(r"[*?[]", str(path)):
            # Unlike Path.glob, this passes over hidden files, such as the ._ twins that macOS leaves.
            found = sorted(filter(Path.is_file, map(Path, glob.glob(str(path), recursive=True))))  # noqa: PTH207
            if not found:
                raise InputError(f"No file matches {path}. Check the pattern.")
        for file in found:
            if file.resolve() in files:
                raise InputError(f"{file} is named twice, which would count its episodes twice. Name it once.")
            files[file.resolve()] = file
    if not files:
        raise InputError("The list of files is empty. Pass a path, a list of paths or a pattern.")
    return list(files.values())


def _require_frames(entries: list) -> None:
    from pandas import DataFrame

    for entry in entries:
        if not isinstance(entry, DataFrame):
            raise InputError(
                f"Pass either paths of files or pandas DataFrames, not {type(entry).__name__}. Convert another kind of "
                "frame with .to_pandas(), and for arrays use Episodes.from_arrays."
            )
