"""One run of the README's main job on one core, from command to exit, beside the same at an earlier commit.

Each version first compiles its kernels in a short run. Arguments are that commit, and a folder to keep the runs in.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.earlier import CHECKOUT, RELEASED, code_at
from inherited_learned import load_run

JOB = ["env=radial", "encoding=random", "seed=0"]
SHORT = [*JOB, "train.epochs=2", "env.episodes=100", "analysis.rollouts=10"]
COMPARED, MOST_GAP = ("val/", "filter/", "probe/", "paper_probe/"), 0.01


def timed(code: Path, words: list[str], output: Path) -> float:
    """On one core of an idle machine, this is the processor time of the command and of all that it starts."""
    command = [sys.executable, "-m", "inherited_learned", *words, f"output_dir={output}"]
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, cwd=code, env=os.environ | {"PYTHONPATH": str(code)})
    return time.perf_counter() - started


def main(commit: str, scratch: Path) -> None:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    seconds, metrics = [], []
    for name, code in (("earlier", code_at(commit, scratch / "code")), ("ours", CHECKOUT)):
        timed(code, SHORT, scratch / f"short-{name}")
        seconds.append(timed(code, JOB, scratch / name))
        metrics.append(load_run("radial", output_dir=scratch / name).metrics)
    before, now = metrics
    if lost := before.keys() - now.keys():
        raise SystemExit(f"Metrics were lost: {sorted(lost)}")
    gap = max(abs(now[name] - before[name]) for name in before if name.startswith(COMPARED))
    print(
        f"A run takes {seconds[1]:.0f} s, against {seconds[0]:.0f} s at {commit}, so it is "
        f"{seconds[0] / seconds[1]:.2f}× as fast. It gives {len(now):,} metrics against {len(before):,}, and its "
        f"probes' results differ by at most {gap:.4f}."
    )
    if gap > MOST_GAP:
        raise SystemExit("The results differ.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1] if sys.argv[1:] else RELEASED, Path(sys.argv[2] if sys.argv[2:] else temporary).resolve())
