"""How the time to publish runs, and to make tables of them, grows with the number of stored runs."""

import contextlib
import io
import tempfile
import time
from pathlib import Path

from benchmarks.stored_runs import make_stored_runs
from inherited_learned.cli.main import main as command

COMMANDS = ("status", "tables")  # the first publishes the runs to MLflow


def seconds_for(name: str, folder: Path) -> float:
    started = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        if command([name, f"output_dir={folder}"]):
            raise SystemExit(f"{name} failed")
    return time.perf_counter() - started


def main() -> None:
    times = {}
    for count in (1, 300, 1200):  # the first only warms up the imports
        with tempfile.TemporaryDirectory() as scratch:
            make_stored_runs(Path(scratch), count, metrics=100)
            times[count] = [seconds_for(name, Path(scratch)) for name in COMMANDS]
    for index, work in enumerate(COMMANDS):
        few, many = times[300][index], times[1200][index]
        print(f"{work}: 300 runs {few:.1f} s, 1,200 runs {many:.1f} s: {many / few:.2f}× for 4× the runs")


if __name__ == "__main__":
    main()
