"""A piece of a run's work that is done once and kept in its folder: an analysis step, or the IRL before training."""

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path

from inherited_learned.analysis.findings import Findings
from inherited_learned.data.files import DamagedArrays, pack_arrays, read_arrays, write_bytes

log = logging.getLogger(__name__)

Stage = Callable[[], Findings]


def cached(stage: Stage, path: Path) -> Findings:
    try:
        arrays, metrics = read_arrays(path)
    except DamagedArrays:
        started, found = time.monotonic(), stage()
        # An undefined value is left out: no table can then show it as a number.
        metrics = {name: float(value) for name, value in found.metrics.items() if math.isfinite(value)}
        arrays = found.arrays
        write_bytes(path, pack_arrays(arrays, metrics))
        log.info("step %s: %.1f s", path.stem, time.monotonic() - started)
    return Findings(metrics, arrays)
