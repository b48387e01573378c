"""All that an audit keeps: the latest states, and the probes' results under a digest of the states that they came from.

A result is found again only if the states, the label, the split and the method are the same to the last bit. So it
cannot be stale, whatever has happened to the model, its code or the data. The price is that each network is run once.
No digest can stand for a user's function, so whatever rests on one is kept only in memory, for one call.
"""

import hashlib
import os
import shutil
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from inherited_learned import __version__
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.files import PARTIAL_SUFFIX, DamagedArrays, pack_arrays, read_arrays, write_bytes
from inherited_learned.errors import InputError, describe
from inherited_learned.networks.arrays import checked_states
from inherited_learned.networks.network import LayerBatch, Network, Recorded

METHOD_VERSION = 3  # raise it when a change to the code changes an audit's numbers
_KEPT_BYTES = 160 * 2**20  # of the latest states; the very last are kept whatever their size
_ABANDONED_SECONDS = 3600

Result = TypeVar("Result")  # a dataclass whose fields are arrays, numbers or text


def digest_of(*parts: Any) -> str:
    """Of arrays, and of anything else by its `repr`."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            digest.update(f"{part!r}\0".encode())
    return digest.hexdigest()[:32]


@dataclass(eq=False)
class _Known:
    """The results from one set of states. They are let go with the last network that has those."""

    digest: str
    results: dict[str, Any] = field(default_factory=dict)
    readings: dict[Hashable, Any] = field(default_factory=dict)
    locks: dict[str, threading.Lock] = field(default_factory=dict)


class _StateFile:
    """Some layers' states, in a file with no name, which cannot outlive the process however that ends."""

    def __init__(self, batches: Iterable[LayerBatch], steps: int) -> None:
        self._file = TemporaryFile()  # noqa: SIM115 (it is closed with this object)
        self._places: dict[str, tuple[int, np.dtype, tuple[int, int]]] = {}
        for rows, parts in batches:
            for layer, part in parts.items():
                if layer not in self._places:
                    dtype = np.dtype(np.float64 if part.itemsize > 4 else np.float32)
                    self._reserve(layer, dtype, steps, part.shape[1])
                self._mapped(layer, "r+")[rows] = part

    def __del__(self) -> None:
        self._file.close()

    def read(self, layer: str) -> np.ndarray:
        """Its pages are loaded as they are touched."""
        return np.asarray(self._mapped(layer, "c"))

    def _reserve(self, layer: str, dtype: np.dtype, steps: int, units: int) -> None:
        start = self._file.seek(0, os.SEEK_END)
        self._places[layer] = start, dtype, (steps, units)
        needed, free = steps * units * dtype.itemsize, shutil.disk_usage(gettempdir()).free
        if needed > free:
            raise InputError(
                f"A network's states need {needed / 1e9:,.1f} GB in {gettempdir()}, which has {free / 1e9:,.1f} left. "
                "Give fewer layers, twins or episodes, or set TMPDIR to a larger disk."
            )
        for _ in range(0, needed, 2**20):  # now, since a full disk would kill a process that writes through a map
            self._file.write(bytes(2**20))
        self._file.flush()

    def _mapped(self, layer: str, mode: Any) -> np.ndarray:
        start, dtype, shape = self._places[layer]
        return np.memmap(self._file, dtype, mode, start, shape) if shape[1] else np.zeros(shape, dtype)


class Cache:
    """For the networks of audits on one set of episodes. Any number of threads may use it.

    Args:
        folder: where results are kept between processes; without one, they last as long as their networks.
        writable: False reads the folder, and adds nothing to it.
        keeps_states: whether each model is run just once, for all its layers, and its states kept on the disk.
    """

    def __init__(
        self, folder: str | os.PathLike[str] | None = None, *, writable: bool = True, keeps_states: bool = False
    ) -> None:
        self.folder = None if folder is None else Path(folder).expanduser()
        self._writable, self._keeps_states = writable, keeps_states
        self._latest: dict[Network, np.ndarray] = {}
        self._files: WeakKeyDictionary[Any, _StateFile] = WeakKeyDictionary()
        self._of_network: WeakKeyDictionary[Network, _Known] = WeakKeyDictionary()
        self._of_digest: WeakValueDictionary[str, _Known] = WeakValueDictionary()
        self._readings: WeakKeyDictionary[Network, dict[Hashable, Any]] = WeakKeyDictionary()
        self._lock = threading.Lock()
        if self.folder is not None and writable:
            _prepare(self.folder)

    def states(self, network: Network, episodes: Episodes) -> np.ndarray:
        """`(steps, units)`, with the very values that the network gives."""
        if (states := self._latest.get(network)) is not None:
            return states
        if not self._keeps_states or isinstance(network, Recorded):
            states = network.states(episodes)
        else:
            if network.origin not in self._files:
                self._files[network.origin] = _StateFile(network.batches(episodes), episodes.steps)
            states = self._files[network.origin].read(network.layer)
        if not isinstance(network, Recorded) and not (self._keeps_states and network in self._of_network):
            states = checked_states(states, episodes, f"The states of {network.words}")
        if network not in self._of_network:
            digest = digest_of(states, episodes.offsets)
            with self._lock:
                self._of_network[network] = self._of_digest.setdefault(digest, _Known(digest))
        with self._lock:
            self._latest[network] = states
            while len(self._latest) > 1 and sum(each.nbytes for each in self._latest.values()) > _KEPT_BYTES:
                del self._latest[next(iter(self._latest))]
        return states

    def readings_of(self, network: Network) -> dict[Hashable, Any]:
        """What has been measured of this very network. It is never stored, since it may rest on users' code."""
        with self._lock:
            return self._readings.setdefault(network, {})

    def readings_of_states(self, network: Network) -> dict[Hashable, Any]:
        """The same, shared by every network that has been found to have these states."""
        return self._of_network[network].readings

    def results(
        self,
        network: Network,
        episodes: Episodes,
        kind: type[Result],
        method: str,
        keys: Sequence[str],
        compute: Callable[[list[int]], Sequence[Result]],
    ) -> list[Result]:
        """A result for each key. `compute` is given the places of those that are not known yet, and gives theirs.

        `method` and each key must stand for all that a result depends on, other than the network's states.
        """
        known = self._known(network, episodes)
        names = [digest_of(__version__, METHOD_VERSION, known.digest, kind.__name__, method, key) for key in keys]
        with known.locks.setdefault(method, threading.Lock()):
            for name in names:
                if name not in known.results and (stored := self._read(name, kind)) is not None:
                    known.results[name] = stored
            if missing := [place for place, name in enumerate(names) if name not in known.results]:
                for place, result in zip(missing, compute(missing), strict=True):
                    known.results[names[place]] = result
                    self._write(names[place], result)
        return [known.results[name] for name in names]

    def _known(self, network: Network, episodes: Episodes) -> _Known:
        if network not in self._of_network:
            self.states(network, episodes)
        return self._of_network[network]

    def _read(self, name: str, kind: type[Result]) -> Result | None:
        if self.folder is None:
            return None
        try:
            arrays, plain = read_arrays(self.folder / f"{name}.npz")
        except DamagedArrays:
            return None
        return kind(**arrays, **plain)

    def _write(self, name: str, result: Any) -> None:
        if self.folder is not None and self._writable:
            values = {each.name: getattr(result, each.name) for each in fields(result)}
            arrays = {key: value for key, value in values.items() if isinstance(value, np.ndarray)}
            plain = {key: np.array(value).item() for key, value in values.items() if key not in arrays}
            write_bytes(self.folder / f"{name}.npz", pack_arrays(arrays, plain))


def _prepare(folder: Path) -> None:
    """Refuse a folder that cannot be written to, and clear what a killed process left half written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=folder) as file:
            now = os.fstat(file.fileno()).st_mtime
    except OSError as error:
        raise InputError(f"{describe(error)} For cache=, name a folder that can be written to.") from error
    for path in folder.glob(f".{'[0-9a-f]' * 32}.npz.*{PARTIAL_SUFFIX}"):
        with suppress(OSError):
            if now - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()
