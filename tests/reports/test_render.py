"""What the papers' tables say once, and what they say of gaps."""

import csv
import io
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from inherited_learned.papers.disrnn.claims import DISRNN_CLAIMS
from inherited_learned.papers.disrnn.people_tables import people
from inherited_learned.papers.mazes.extra_tables import all_groups
from inherited_learned.papers.mazes.tables import table_3
from inherited_learned.papers.pages import write_paper
from inherited_learned.papers.scorecard import scorecard
from inherited_learned.reports import table as results_table
from inherited_learned.reports.cells import Cell, Table
from inherited_learned.reports.folds import cross_validations
from inherited_learned.reports.render import to_csv, to_latex, to_markdown
from inherited_learned.reports.results import BANINO_EPOCHS, Results, command_for
from inherited_learned.runs.config.compose import compose
from tests.helpers import result, with_settings


def table_of(rows):
    return Table("t", "T", ["", *"abcde"[: len(rows[0])]], [(f"r{index}", row) for index, row in enumerate(rows)])


def test_what_holds_for_every_cell_is_said_once():
    table = table_of([[Cell("1", n=5, marks=["simulated"], changes="train.lr=1")] * 3] * 4)
    for text in (to_markdown(table), to_latex(table)):
        assert text.count("n=5, simulated") == text.count("simulated") == text.count("train.lr=1") == 1
    assert {(row["n"], row["marks"]) for row in csv.DictReader(io.StringIO(to_csv(table)))} == {("5", "simulated")}


@pytest.mark.parametrize("seed", range(40))
def test_a_reader_can_tell_each_cells_n_and_marks(seed):
    rng = np.random.default_rng(seed)
    shapes = [(1, 1), (4, 1), (1, 3), (4, 3)]
    few, simulated, short = (np.broadcast_to(rng.random(shapes[rng.integers(4)]) < 0.4, (4, 3)) for _ in range(3))
    marks = np.stack([np.where(simulated, "simulated", ""), np.where(short, "shortened", "")], axis=-1).tolist()
    rows = [
        [Cell("1", n=2 if few[i, j] else 5, marks=[*filter(None, marks[i][j])]) for j in range(3)] for i in range(4)
    ]
    _, grid, *notes = to_markdown(table_of(rows)).split("\n\n")
    header, _, *lines = (line[2:-2].split(" | ") for line in grid.strip().splitlines())
    for line, cells in zip(lines, rows, strict=True):
        for heading, text, cell in zip(header[1:], line[1:], cells, strict=True):
            said = " ".join([text, line[0], heading, *notes])  # the nearest n is the one that holds
            assert int(re.search(r"n=(\d)", said)[1]) == cell.n
            assert sorted(re.findall("simulated|shortened", said)) == sorted(cell.marks)


def test_a_table_with_no_runs_is_one_line_and_any_table_has_one_command():
    for render in (to_markdown, to_latex):
        empty = render(table_3(Results([])), " output_dir=x")
        assert empty.count("\n") == 1 and "sweeps=memoryless,tree output" in empty and "missing" not in empty
        partial = render(table_3(Results([result(0, -1)])))
        assert partial.count("missing") > 2 and re.findall(r"sweeps=[\w,]+", partial) == ["sweeps=memoryless,tree"]


def cross_validation(done, folds):
    runs = []
    for fold in range(done):
        own = {f"group_p{fold}{k}/likelihood": 0.6 + 0.01 * k for k in range(3)}
        own |= {f"reference/cognitive/{name}": 0.6 for name in own}
        own |= {"val/likelihood": 0.7 + 0.001 * fold, "pretrain/likelihood": 0.6}
        given = {"env": "choices", "encoding": "onehot", "env.data": "fitzgerald2017"}
        given |= {"env.folds": folds, "pretrain.agents": 4000}
        runs.append(with_settings(result(0, -1, {"env.fold": fold}, "disrnn", own), given))
    return Results(runs)


def test_a_result_from_some_of_the_folds_is_marked_everywhere_and_gets_no_verdict():
    some, whole = cross_validation(4, 10), cross_validation(4, 4)
    claims = [claim for claim in DISRNN_CLAIMS if claim.text.startswith("Fine-tuning")]
    assert [scorecard("", "", claims, runs).rows[0][1][3].text[:10] for runs in (some, whole)] == ["", "reproduced"]
    for table in (people(some, "fitzgerald2017"), scorecard("", "", claims, some), all_groups(some)):
        assert "of 10 folds" in to_markdown(table) and "of 10 folds" in to_latex(table)
        cells = [row for row in csv.DictReader(io.StringIO(to_csv(table))) if re.search(r"\d", row["ours"])]
        assert cells and all("of 10 folds" in row["marks"] for row in cells)
    assert "of 4 folds" not in to_csv(people(whole, "fitzgerald2017"))


def test_older_code_is_marked_in_the_tables_of_folds_and_of_groups():
    old = cross_validation(4, 4).all
    both = Results([*old, replace(with_settings(old[0], {"analysis.version": 2}), analysis="newer")])
    assert "older code" in to_markdown(people(both, "fitzgerald2017"))
    listed = {(label, "older code" in cells[0].marks) for label, cells in all_groups(both).rows}
    assert listed == {("choices, onehot, disrnn, fitzgerald2017", old) for old in (True, False)}


def test_a_probe_that_did_not_converge_is_marked_in_the_tables_of_folds_and_of_groups():
    probe = "probe/node/trained"
    runs = [
        replace(run, metrics={**run.metrics, probe: 0.5, f"unconverged/{probe}": 1})
        for run in cross_validation(4, 4).all
    ]
    (_, cells), (folds,) = all_groups(Results(runs)).rows[0], cross_validations(Results(runs).groups)
    assert ["probe not converged" in cell.marks for cell in (cells[0], cells[-1])] == [False, True]
    assert [folds.by_fold(name).marks for name in ("val/ll_bits", probe)] == [[], ["probe not converged"]]


@pytest.mark.system
def test_each_command_makes_the_runs_that_it_is_offered_for(tmp_path, monkeypatch):
    @cache
    def made_by(command):
        return [request.settings for request in compose([command.split()[-1], "seed=0"], multirun=True)]

    asked = set()
    monkeypatch.setattr(Results, "of", lambda self, setup: asked.add(setup) or [])
    monkeypatch.setattr("inherited_learned.papers.pages.image_of", lambda *_: b"")  # which takes longest
    write_paper(results_table.table_of([]), tmp_path)
    assert len(asked) > 30
    # The arena's full training is a note's command, and no cell's.
    for setup in (each for each in asked if ("train.epochs", BANINO_EPOCHS) not in each.given):
        assert any(setup.params.items() <= run.items() for run in made_by(command_for(setup))), setup
