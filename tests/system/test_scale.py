import csv
import os
import subprocess
from contextlib import ExitStack

import pytest

from benchmarks.stored_runs import make_stored_runs
from inherited_learned.runs.storage.folder import run_folders
from tests.helpers import TINY, assert_same_run, cli, epochs_saved, launched, run_here, tracked, wait_until

pytestmark = pytest.mark.system


def test_eight_commands_start_together_on_a_new_store(tmp_path):
    with ExitStack() as stack:
        launchers = [stack.enter_context(launched(tmp_path, *TINY, f"seed={seed}")) for seed in range(8)]
        texts = [launcher.communicate()[0] for launcher in launchers]
    assert [launcher.returncode for launcher in launchers] == [0] * 8, texts
    assert sorted((run.data.params["seed"], run.info.status) for run in tracked(tmp_path)[1]) == [
        (str(seed), "FINISHED") for seed in range(8)
    ]


def test_tables_from_1200_runs_miss_none(out):
    make_stored_runs(out, 1200)
    assert "Built from 1200 runs" in cli(out, "tables")
    with (out / "paper" / "table_2.csv").open(encoding="utf-8") as file:
        cell = next(row for row in csv.DictReader(file) if row["row"] == "GRU")
    assert (cell["n"], float(cell["mean"])) == ("1200", pytest.approx(-599.5))


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if (
        os.geteuid()
        or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", disk], check=False).returncode
    ):
        pytest.skip("mounting a small file system is not allowed here")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_disk_that_fills_during_a_run(small_disk, tmp_path):
    words = [*TINY, "train.epochs=800", "checkpoint_seconds=0.2"]
    cli(small_disk, *TINY)
    (earlier,) = run_folders(small_disk)
    with launched(small_disk, *words) as launcher:
        wait_until(lambda: max(epochs_saved(small_disk)) > 10)
        with (small_disk / "filler").open("wb", buffering=0) as filler:
            while launcher.poll() is None:  # again and again, since the run frees a little as it goes
                with pytest.raises(OSError, match="No space"):
                    while True:
                        filler.write(bytes(4096))
                wait_until(lambda: os.statvfs(small_disk).f_bavail or launcher.poll() is not None, pause=0.002)
        text = launcher.communicate()[0]
    assert (launcher.returncode, "The disk or quota is full" in text, "Traceback" in text) == (1, True, False), text
    (small_disk / "filler").unlink()
    cli(small_disk, *words)
    (resumed,) = set(run_folders(small_disk)) - {earlier}
    assert_same_run(resumed, run_here(tmp_path / "reference", *words)[0])
    assert_same_run(earlier, run_here(tmp_path / "reference", *TINY)[0])
    assert [run.info.status for run in tracked(small_disk)[1]] == ["FINISHED"] * 2
