"""The same sweep, from command to exit, confined to one core and then to two."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from inherited_learned import load_run

SWEEP = ["env=radial", "encoding=random", "-m", "seed=0,1,2,3", "train.epochs=50", "analysis=quick"]


def timed(cores: list[int]) -> tuple[float, list[dict[str, float]]]:
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "inherited_learned", *SWEEP, f"output_dir={scratch}"]
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, preexec_fn=partial(os.sched_setaffinity, 0, cores))
        return time.perf_counter() - started, [load_run(path).metrics for path in sorted(Path(scratch).glob("runs/*"))]


def main() -> None:
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise SystemExit("This benchmark needs two cores.")
    (one, first), (two, second) = timed(cores[:1]), timed(cores[:2])
    if first != second:
        raise SystemExit("The results depend on the number of cores.")
    print(f"{' '.join(SWEEP)}: one core {one:.0f} s, two cores {two:.0f} s: {one / two:.2f}×, with equal results")


if __name__ == "__main__":
    main()
