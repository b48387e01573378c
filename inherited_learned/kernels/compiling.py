"""Numba's `njit`, with a cache that many jobs can share.

Numba's own numbers its files through an index, so two jobs that compile at once can swap their code. It also misses a
change to another file that a kernel calls into, and refuses to import where it has nowhere to write.
"""

import contextlib
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from numba import __version__ as numba_version
from numba import njit
from numba.core.caching import FunctionCache, IndexDataCacheFile


def compiler(sources: Sequence[str] = (), **options: Any) -> Callable[[Callable], Any]:
    """A decorator. `sources` are the other files whose code ends up in the kernel."""

    def decorate(function: Callable) -> Any:
        compiled = njit(nogil=True, **options)(function)
        # The cache lies in NUMBA_CACHE_DIR, beside the source, or in the user's cache folder, or else there is none.
        with contextlib.suppress(RuntimeError, OSError):
            cache = FunctionCache(function)
            code = b"".join(Path(path).read_bytes() for path in (function.__code__.co_filename, *sources))
            cache._cache_file = _Files(cache.cache_path, cache._impl.filename_base, hashlib.sha256(code).hexdigest())
            compiled._cache = cache
        return compiled

    return decorate


class _Files:
    """An index of its own for each signature, processor and version of the code, so no name has two meanings."""

    def __init__(self, folder: str, stem: str, stamp: str) -> None:
        self.folder, self.stem, self.stamp = folder, stem, stamp

    def load(self, key: Any) -> Any:
        try:
            return self._index(key).load(key)
        except Exception:  # a damaged file can raise nearly anything, and the kernel can be compiled again
            return None

    def save(self, key: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            (index := self._index(key)).flush()
            index.save(key, data)

    def _index(self, key: Any) -> IndexDataCacheFile:
        name = hashlib.sha256(repr((key, self.stamp, numba_version)).encode()).hexdigest()[:16]
        return IndexDataCacheFile(self.folder, f"{self.stem}.{name}", self.stamp)
