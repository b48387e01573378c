"""A dry run of 200 distinct configs, from command to exit, against the first release. It needs a git checkout."""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
RELEASE = "3c8ebfb"
RATES = ",".join(f"{step / 1000}" for step in range(1, 21))
SWEEP = ["env=radial", "-m", f"train.lr={RATES}", "architecture.hidden_size=range(8,88,8)"]


def dry_run(code: Path, words: list[str]) -> tuple[float, list[str]]:
    """Its processor time, and the runs that it lists."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "inherited_learned", *words, "--dry-run"]
        environment = os.environ | {"PYTHONPATH": str(code), "OMP_NUM_THREADS": "1"}
        shown = subprocess.check_output(command, cwd=scratch, env=environment, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    runs = [sorted(line.split()) for line in shown.splitlines() if line.startswith("would run")]
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, [" ".join(run) for run in runs]


def main() -> None:
    with tempfile.TemporaryDirectory() as released:
        archive = subprocess.check_output(
            ["git", "-C", ROOT, "archive", RELEASE, "inherited_learned", "conf", "sweeps"]
        )
        subprocess.run(["tar", "-x", "-C", released], input=archive, check=True)
        for code in (released, ROOT):  # so that neither pays for compiling its source
            subprocess.run([sys.executable, "-m", "compileall", "-q", Path(code, "inherited_learned")], check=True)
        (then, listed_then), (now, listed) = dry_run(Path(released), SWEEP), dry_run(ROOT, SWEEP)
    if listed != listed_then or len(set(listed)) != 200:
        raise SystemExit("The two versions do not list the same 200 runs.")
    print(f"A dry run of 200 configs, in processor time: {RELEASE} {then:.1f} s, now {now:.1f} s: {then / now:.1f}×")


if __name__ == "__main__":
    main()
