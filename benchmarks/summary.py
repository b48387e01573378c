"""`inherited-learned summary` on 1,000 runs, beside the time that it takes merely to parse their records."""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path

import numpy as np

from inherited_learned.runs.storage.folder import RunFolder, run_folders

COMMAND = [sys.executable, "-m", "inherited_learned"]
SMALL = ["env=radial", "env.episodes=40", "architecture.hidden_size=8", "train.epochs=1", "analysis.permutations=19"]
SMALL += ["analysis.rollouts=10", "analysis.splits=2", "analysis.embedding_steps=60", "analysis.penalty_path=[1]"]
GRID = {
    "train.lr": np.geomspace(1e-4, 1e-2, 10).round(5).tolist(),
    "architecture.hidden_size": [8, 16, 32, 64, 128],
    "train.batch_size": [16, 32, 64, 128],
    "seed": range(5),
}
EPOCHS = 200


def make_copies(original: RunFolder, output_dir: Path) -> None:
    """A copy for each point of the grid, with all of a full analysis's metrics. Its numbers are made up."""
    manifest, results, rng = original.manifest(), original.results(), np.random.default_rng(0)
    assert results is not None
    for number, values in enumerate(product(*GRID.values())):
        folder = RunFolder(shutil.copytree(original.path, output_dir / "runs" / str(number), copy_function=os.link))
        own = dict(zip(GRID, values, strict=True))
        changes = manifest.changes | {key: value for key, value in own.items() if key != "seed"}
        folder.write("run.json", asdict(replace(manifest, params=manifest.params | own, changes=changes)))
        folder.write("curves.json", [jittered(original_epoch, rng) for original_epoch in original.curves() * EPOCHS])
        folder.save_results(replace(results, metrics=jittered(results.metrics, rng)))


def jittered(metrics: dict[str, float], rng: np.random.Generator) -> dict[str, float]:
    return dict(zip(metrics, rng.normal(list(metrics.values()), 0.01).tolist(), strict=True))


def measure(original: RunFolder, output_dir: Path) -> None:
    make_copies(original, output_dir)
    started = time.process_time()
    for path in output_dir.rglob("*.json"):
        json.loads(path.read_bytes())
    parsing = time.process_time() - started
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([*COMMAND, "summary", f"output_dir={output_dir}"], check=True, stdout=subprocess.DEVNULL)
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(
        f"summary of {len(run_folders(output_dir)):,} runs over {len(GRID) - 1} keys: {wall:.1f} s, and {cpu:.1f} s of "
        f"CPU, which is {cpu / parsing:.1f}× that of parsing their JSON"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([*COMMAND, *SMALL, f"output_dir={scratch}/one"], check=True, capture_output=True)
        measure(run_folders(Path(scratch, "one"))[0], Path(scratch, "many"))


if __name__ == "__main__":
    main()
