"""The arrays in `.npz` and `.npy` files. Each is known by its header before it is read, and none is ever unpickled."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
import psutil
from numpy.lib import format as npy

from inherited_learned.errors import InputError

_DAMAGED = (ValueError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError)


@dataclass(frozen=True, eq=False)
class Stored:
    """One array in a file. Nothing of it is read until it is asked for."""

    path: Path
    member: str  # of an archive; empty for a `.npy` file
    name: str  # as the user knows it

    @property
    def shape(self) -> tuple[int, ...]:
        """From the header."""
        return self._header[0]

    @property
    def dtype(self) -> np.dtype:
        """From the header."""
        return self._header[1]

    @property
    def size(self) -> int:
        """How many values it has, from the header."""
        return math.prod(self.shape)

    def read(self) -> np.ndarray:
        """With bytes made text, and numbers in this machine's byte order."""
        require_room([self])
        try:
            with self._opened() as file:
                array = npy.read_array(file, allow_pickle=False)
        except MemoryError as error:
            raise InputError(f"{self.name!r} in {self.path} is over this process's limit of memory.") from error
        if array.dtype.kind == "S":
            return np.char.decode(array, errors="replace")
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))

    @cached_property
    def _header(self) -> tuple[tuple[int, ...], np.dtype]:
        if self.member and not self.member.endswith(".npy"):
            raise InputError(
                f"{self.path} holds {self.member!r}, which is not a NumPy array. Save the arrays with numpy.savez."
            )
        with self._opened() as file:
            read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shape, _, dtype = read_header(file)
        if dtype.hasobject:
            raise InputError(
                f"{self.name!r} in {self.path} holds Python objects, which are not safe to load. Save a ragged list as "
                "one concatenated array with lengths, and text with .astype(str); or name the others in labels=."
            )
        return shape, dtype

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        with _undamaged(self.path):
            if self.member:
                with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as file:
                    yield file
            else:
                with self.path.open("rb") as file:
                    yield file


def stored_in(path: Path) -> list[Stored]:
    """A file that holds one unnamed array, or just `states`, lends it its own name."""
    with path.open("rb") as file:
        if file.read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX:
            return [Stored(path, "", path.stem)]
    with _undamaged(path), zipfile.ZipFile(path) as archive:
        members = archive.namelist()
    if members in (["arr_0.npy"], ["states.npy"]):
        return [Stored(path, members[0], path.stem)]
    return [Stored(path, member, member.removesuffix(".npy")) for member in members]


def require_room(arrays: Sequence[Stored]) -> None:
    """Refuse arrays that, by their headers, do not fit in memory together."""
    needed = sum(each.size * each.dtype.itemsize for each in arrays)
    free = psutil.virtual_memory().available
    if needed > free:
        largest = max(arrays, key=lambda each: each.size)
        raise InputError(
            f"The arrays need {needed / 1e9:,.1f} GB, over the limit of the {free / 1e9:,.1f} GB of memory that is "
            f"free. The largest is {largest.name!r}, of shape {largest.shape}. Save fewer episodes or networks."
        )


@contextmanager
def _undamaged(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGED as error:
        raise InputError(f"{path} is damaged, or was not written by numpy.savez or numpy.save.") from error
