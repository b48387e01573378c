"""A piece of a run's work that is done once and kept in its folder: an analysis step, or the IRL before training."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from inherited_learned.analysis.findings import Findings
from inherited_learned.data.files import DamagedArrays, pack_arrays, read_arrays, write_bytes

log = logging.getLogger(__name__)

Stage = Callable[[], Findings]


def cached(stage: Stage, path: Path) -> Findings:
    """What is stored at `path`, after running `stage` to make it if it is missing or damaged."""
    with suppress(DamagedArrays):
        arrays, metrics = read_arrays(path)
        return Findings(metrics, arrays)
    started, found = time.monotonic(), stage()
    # An undefined value is left out: no table can then show it as a number.
    metrics = {name: float(value) for name, value in found.metrics.items() if not math.isnan(value)}
    write_bytes(path, pack_arrays(found.arrays, metrics))
    log.info("step %s: %.1f s", path.stem, time.monotonic() - started)
    return Findings(metrics, found.arrays)
