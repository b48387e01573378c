"""Readers for bouts in the labyrinth: the original `-tf` pickles, and a tidy CSV."""

import hashlib
import io
import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from inherited_learned.data.columns import as_identifiers
from inherited_learned.data.tables import read_limited, read_table
from inherited_learned.errors import InputError

EXIT = 127
_PICKLED = (
    *("MM_Traj_Utils.Traj", "numpy.ndarray", "numpy.dtype"),
    *("numpy.core.multiarray._reconstruct", "numpy.core.multiarray.scalar"),
)


@dataclass(frozen=True, eq=False)
class Bout:
    """One visit to the maze. It knows where it was read, so that an error can point there."""

    mouse: str
    cohort: str | None
    nodes: np.ndarray
    place: str  # the file, and the word for what `positions` counts
    positions: np.ndarray

    def error(self, step: int, problem: str) -> InputError:
        """An error that points to where this step was read."""
        return InputError(f"{self.place} {self.positions[step]}: {problem}")


def nodes_sha256(bouts: Iterable[Bout]) -> str:
    """The digest that `labyrinth_manifest` lists for each mouse."""
    content = b"".join(bout.nodes.astype(np.uint8).tobytes() + bytes([EXIT]) for bout in bouts)
    return hashlib.sha256(content).hexdigest()


def read_csv(path: Path, charset: str | None = None) -> list[Bout]:
    """Bouts from a table with one row for each node visit, in order of mouse and bout."""
    table = read_table(path, required=["mouse", "bout", "node"], optional=["cohort"], charset=charset)
    nodes, lines = table.whole_numbers("node"), np.array(table.rows)
    outside = np.flatnonzero((nodes < 0) | (nodes > EXIT))
    if len(outside):
        raise table.error(outside[0], f"there is no node {nodes[outside[0]]}. Number the nodes from 0 to {EXIT - 1}.")
    cohorts = table.text("cohort") if any(table.columns.get("cohort", ())) else None
    names, codes = as_identifiers(table, "mouse")
    mice = [names[code] for code in codes.tolist()]
    records: dict[tuple[str, int], list[int]] = {}
    current: dict[str, int] = {}
    for record, key in enumerate(zip(mice, table.whole_numbers("bout").tolist(), strict=True)):
        # Joining the two stretches would pass unnoticed, since bouts begin and end at the root.
        if key in records and current[key[0]] != key[1]:
            raise table.error(record, f"mouse {key[0]} is back in bout {key[1]}. Give each bout a number of its own.")
        records.setdefault(key, []).append(record)
        if cohorts and cohorts[record].casefold() != (first := cohorts[records[key][0]]).casefold():
            raise table.error(record, f"cohort is {cohorts[record]!r}, but the bout began in {first!r}. Correct one.")
        current[key[0]] = key[1]
    bouts = []
    for (mouse, _), rows in sorted(records.items()):
        kept = [row for row in rows if nodes[row] != EXIT]
        if kept:
            cohort = cohorts[kept[0]].casefold() if cohorts else None
            bouts.append(Bout(mouse, cohort, nodes[kept], f"{path}, row", lines[kept]))
    return bouts


def read_tf(path: Path, cohort: str | None = None) -> list[Bout]:
    """The non-empty bouts of one mouse's `-tf` file, without their exit markers."""
    content = read_limited(path)
    try:
        stored = _TrajUnpickler(io.BytesIO(content)).load().state["no"]
        visits = [_whole_numbers(bout).reshape(-1, 2)[:, 0] for bout in stored]
        if any(((nodes < 0) | (nodes > EXIT)).any() for nodes in visits):
            raise ValueError(f"its nodes are not numbered from 0 to {EXIT}")
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(f"{path} is not a readable -tf file ({error}). Fetch it again.") from error
    bouts = []
    for number, nodes in enumerate(visits):
        kept = np.flatnonzero(nodes != EXIT)
        if len(kept):
            place = f"{path}, bout {number}, visit"
            bouts.append(Bout(path.name.removesuffix("-tf"), cohort, nodes[kept].astype(np.int64), place, kept))
    return bouts


class _Inert:
    """Stands in for each class and function that a `-tf` file names: it holds what it is given, and runs no code."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _whole_numbers(pickled: _Inert) -> np.ndarray:
    """The array whose state this holds, built from its bytes alone."""
    _, shape, dtype, is_fortran, content = pickled.state
    kind = np.dtype(dtype.state[1] + dtype.arguments[0])
    if content and kind.kind not in "iu":
        raise ValueError("its nodes are not whole numbers")
    return np.frombuffer(content, kind).reshape(shape, order="F" if is_fortran else "C")


class _TrajUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}".replace("._core.", ".core.") not in _PICKLED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not allowed")
        return _Inert
