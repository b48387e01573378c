"""The README's main job, from command to exit, beside the same at an earlier commit.

Each version first compiles its kernels in a short run. Arguments are that commit, and a folder to keep the runs in.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from inherited_learned import load_run

RELEASED = "3c8ebfb"
JOB = ["env=radial", "encoding=random", "-m", "seed=0,1,2,3,4"]
SHORT = ["env=radial", "encoding=random", "train.epochs=2", "env.episodes=100", "analysis.rollouts=10"]
# These do not depend on the analysis version. Rounding moves a paper probe's accuracy by a few steps.
COMPARED, MOST_GAP = ("val/", "filter/", "paper_probe/node/"), 0.01


def timed(code: Path, words: list[str], output: Path) -> float:
    command = [sys.executable, "-m", "inherited_learned", *words, f"output_dir={output}"]
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, cwd=code, env=os.environ | {"PYTHONPATH": str(code)})
    return time.perf_counter() - started


def metrics_by_seed(output: Path) -> dict[int, dict[str, float]]:
    return {run.params["seed"]: run.metrics for run in map(load_run, output.glob("runs/*"))}


def main(commit: str, scratch: Path) -> None:
    checkout, seconds = Path(__file__).resolve().parents[1], {}
    archive = subprocess.run(["git", "archive", commit], check=True, capture_output=True, cwd=checkout).stdout
    (earlier := scratch / "code").mkdir(parents=True)
    subprocess.run(["tar", "-x"], input=archive, check=True, cwd=earlier)
    for name, code in (("earlier", earlier), ("ours", checkout)):
        timed(code, SHORT, scratch / f"short-{name}")
        seconds[name] = timed(code, JOB, scratch / name)
    before, now = (metrics_by_seed(scratch / name) for name in seconds)
    if lost := {name for seed in before for name in before[seed].keys() - now[seed].keys()}:
        raise SystemExit(f"Metrics were lost: {sorted(lost)}")
    gap = max(
        abs(now[seed][name] - old[name]) for seed, old in before.items() for name in old if name.startswith(COMPARED)
    )
    baseline, ours = seconds.values()
    print(f"{commit} {baseline:.0f} s, ours {ours:.0f} s: {baseline / ours:.2f}×")
    print(f"{len(before[0])} metrics then and {len(now[0])} now; the largest gap in those compared is {gap:.4f}")
    if gap > MOST_GAP:
        raise SystemExit("The results differ.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1] if sys.argv[1:] else RELEASED, Path(sys.argv[2] if sys.argv[2:] else temporary).resolve())
