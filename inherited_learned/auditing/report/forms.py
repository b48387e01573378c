"""The files in which any report can be kept."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from inherited_learned.data.files import write_bytes
from inherited_learned.data.spreadsheets import csv_text
from inherited_learned.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

FORMATS = (".html", ".csv", ".json")


class Saveable:
    """A subclass defines `to_frame`, `to_json` and `_page`."""

    def to_frame(self) -> "pd.DataFrame":
        """The report as a table."""
        raise NotImplementedError

    def to_json(self) -> str:
        """The report as JSON."""
        raise NotImplementedError

    def to_html(self) -> str:
        """One page that needs no other file, and runs no script."""
        return self._page(whole=True)

    def to_csv(self) -> str:
        """The rows of `to_frame`."""
        frame = self.to_frame()
        return csv_text([list(frame.columns), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()])

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write `.html`, `.csv` or `.json`, as the name ends."""
        target = checked_path(path)
        text = {".html": self.to_html, ".csv": self.to_csv, ".json": self.to_json}[target.suffix.lower()]()
        write_bytes(target, text.encode())
        return target

    def _repr_html_(self) -> str:
        return self._page(whole=False)

    def _page(self, *, whole: bool) -> str:
        """The whole document, or a fragment for a notebook, whose styles touch nothing else."""
        raise NotImplementedError


def checked_path(path: str | os.PathLike[str]) -> Path:
    """A place to save a report, whose ending says in which form."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in FORMATS:
        raise InputError(f"Cannot tell what to write to {target}: end its name in {', '.join(FORMATS)}.")
    return target
