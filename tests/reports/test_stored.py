import csv
from dataclasses import astuple, replace

import numpy as np
import pytest

from inherited_learned.cli.main import main
from inherited_learned.errors import InputError
from inherited_learned.papers.stored import read_runs, watched, write_runs
from inherited_learned.reports.table import joined_tables, records_in, table_of
from tests.helpers import ROOT, result

PUBLISHED = ROOT / "docs" / "results"


def test_runs_come_back_whole_with_the_arrays_that_were_read(tmp_path):
    arrays = {"used": np.arange(3), "unused": np.ones(2)}
    odd = result(0, -0.1 / 3, {"env.holdout": '=A1,"é"\n'}, metrics={"only/here": 1e-300}, load_arrays=arrays.copy)
    other = result(1, -np.inf, {"env.holdout": "12", "env.fold": None}, source="simulated", versions=(1, 2))
    runs = watched([replace(odd, name="a"), other])
    assert runs[0].load_arrays()["used"].sum() == 3
    write_runs(runs, tmp_path)
    assert ",=A1" not in (text := (tmp_path / "runs.csv").read_text()) and "\"'=A1" in text
    back = records_in(read_runs(tmp_path / "runs.csv"))
    for read, written in zip(back, runs, strict=True):
        assert astuple(replace(read, load_arrays=dict)) == astuple(replace(written, load_arrays=dict))
    assert [list(run.load_arrays()) for run in back] == [["used"], []]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "", "no column 'run'"),
        (lambda text: text.partition("\n")[0], "no runs"),
        (lambda text: text.replace("data.digest", "digest"), "no column 'data.digest'"),
        (lambda text: text.replace("-2.5", "nan"), "row 2"),
        (lambda text: text.replace("-2.5", "-2,5"), "row 2"),
        (lambda text: text.replace("real", "true"), "row 2"),
        (lambda text: text[:-8], "row 2"),
    ],
)
def test_an_altered_file_is_refused(tmp_path, change, message):
    write_runs([result(0, -2.5)], tmp_path)
    (path := tmp_path / "runs.csv").write_text(change(path.read_text()))
    with pytest.raises(InputError, match=message):
        read_runs(path)


def test_a_run_in_both_counts_once():
    stored = [result(0, -1), result(1, -2, metrics={"probe/node/trained": 1}), result(2, -3)]
    found = records_in(
        joined_tables(table_of(stored), table_of([result(0, -4), result(1, -5), result(0, -6, {"train.lr": 1})]))
    )
    assert sorted(run.metrics["val/ll_bits"] for run in found) == [-6, -4, -3, -2]


@pytest.mark.system
def test_the_published_pages_are_what_their_runs_give(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    assert main(["tables"]) == 0
    made = tmp_path / "outputs" / "paper"
    pages = {path.name: path.read_text(encoding="utf-8") for path in made.glob("*.md")}
    assert pages == {path.name: path.read_text(encoding="utf-8") for path in PUBLISHED.glob("*.md")}
    assert not [name for name, text in pages.items() if "To fill it, run" in text]
    assert all("Built from the published docs/results/runs.csv." in text for text in pages.values())
    with (made / "recovery.csv").open(encoding="utf-8") as file:
        assert {row["origin"] for row in csv.DictReader(file)} == {"Built from the published docs/results/runs.csv."}
