"""The probes' losses, kept in a run's folder, so that each is fitted once however often the run is interrupted."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from inherited_learned.auditing.ladder import Source
from inherited_learned.auditing.scoring import Losses
from inherited_learned.data.files import DamagedArrays, pack_arrays, read_arrays, write_bytes

_FIELDS = [each.name for each in fields(Losses)]


@dataclass(frozen=True, eq=False)
class StoredLosses:
    """The audit's store, with a file for each source. One that is not `writable` keeps what is new in memory."""

    folder: Path
    writable: bool = True
    _known: dict[Source, dict[str, Losses]] = field(default_factory=dict)

    def get(self, source: Source) -> dict[str, Losses] | None:
        """By label; or None if the file is missing or damaged."""
        if source not in self._known:
            try:
                arrays, labels = read_arrays(self._path(source))
            except DamagedArrays:
                return None
            self._known[source] = {
                label: Losses(**{name: _plain(arrays[f"{k}/{name}"]) for name in _FIELDS})
                for k, label in enumerate(labels)
            }
        return self._known[source]

    def __setitem__(self, source: Source, losses: dict[str, Losses]) -> None:
        self._known[source] = losses
        if self.writable:
            arrays = {f"{k}/{name}": getattr(each, name) for k, each in enumerate(losses.values()) for name in _FIELDS}
            write_bytes(self._path(source), pack_arrays(arrays, list(losses)))

    def _path(self, source: Source) -> Path:
        return self.folder / f"{source.name}-{source.number}.npz"


def _plain(array: np.ndarray) -> Any:
    return array if array.ndim else array.item()
