import csv
import io

import pytest

from inherited_learned.papers.mazes.extra_tables import EXTRA_TABLES, comparisons, spread
from inherited_learned.papers.mazes.figures import FIGURES, draw_figure
from inherited_learned.papers.mazes.tables import PAPER_TABLES, table_3
from inherited_learned.papers.pages import write_paper
from inherited_learned.reports.cells import DECIMAL, TREE, TREE_MLP, Cell, Table, measured
from inherited_learned.reports.render import to_csv, to_latex, to_markdown
from inherited_learned.reports.results import Results
from inherited_learned.reports.table import table_of
from inherited_learned.runs.tracking.publish import publish
from tests.helpers import LIGHT, TINY, finished_in, result, run_here


def ll_cell(*runs, setup=TREE):
    return measured(Results(list(runs)), setup, "val/ll_bits", DECIMAL)


def test_mean_and_sample_sd():
    assert ll_cell(result(0, -1), result(1, -2), result(2, -3)) == Cell("−2.000 ± 1.000", "", -2, 1, 3, [])


@pytest.mark.parametrize(
    "other",
    [
        {"changes": {"train.lr": 0.1}},
        {"changes": {"train.epochs": 3}},
        {"changes": {"env.split_seed": 1}},
        {"changes": {"target": "actions"}},
        {"source": "simulated"},
        {"source": "custom", "digest": "e"},
        {"versions": (0, 1)},
        {"architecture": "mlp"},
    ],
)
def test_runs_that_differ_are_never_pooled_nor_preferred(other):
    cell = ll_cell(result(0, -1), result(1, -9, **other), result(2, -9, **other))
    assert (cell.mean, cell.n) == (-1, 1)


def test_analyses_that_differ_are_never_pooled_and_a_seed_counts_once():
    assert ll_cell(result(0, -1), result(1, -1), result(2, -9, analysis="b")).n == 2
    cell = ll_cell(result(0, -5, created=1), result(0, -1, created=2), result(1, -1))
    assert (cell.mean, cell.n) == (-1, 2)


def test_a_stand_in_is_marked_and_another_question_is_no_stand_in():
    cell = ll_cell(result(0, -1, {"train.epochs": 3}, source="simulated"))
    assert (cell.marks, cell.changes) == (["simulated", "shortened"], "train.epochs=3")
    for changes in ({"target": "actions"}, {"env.cohort": "unrestricted"}, {"env.holdout": "B1"}):
        assert ll_cell(result(0, -1, changes)).text == "missing"
    assert ll_cell(result(0, -1), setup=TREE_MLP).command.endswith("sweeps=memoryless")


def test_a_probe_that_did_not_converge_is_marked():
    results = Results([result(0, -1, metrics={"probe/node/trained/bits": 1, "unconverged/probe/node/trained": 1})])
    assert measured(results, TREE, "probe/node/trained/bits", DECIMAL).marks == ["probe not converged"]
    assert measured(results, TREE, "val/ll_bits", DECIMAL).marks == []


def test_comparisons_pair_by_seed_and_only_like_with_like():
    gru = [result(seed, -1 + 0.1 * seed, metrics={"reference/full_state/ll_bits": 0}) for seed in range(4)]
    mlp = [result(seed, -2.0, architecture="mlp") for seed in (1, 2, 3, 9)]
    cells = comparisons(Results(gru + mlp)).rows[0][1]
    assert (cells[0].mean, cells[0].n, cells[3].mean) == (pytest.approx(1.2), 3, 0.25)
    assert dict(table_3(Results(gru + mlp)).rows)["GRU, paper probe"][2].mean == pytest.approx(0.6)
    assert "too few seeds" in comparisons(Results(gru + mlp[:1])).rows[0][1][4].text
    shortened = [result(seed, -2, {"train.epochs": 3}, "mlp") for seed in range(4)]
    assert comparisons(Results(gru + shortened)).rows[0][1][0].command.endswith("sweeps=memoryless,tree")


def test_the_spread_over_splits_uses_one_seed():
    runs = [result(0, -1), result(1, -7), result(0, -2, {"env.split_seed": 1}), result(0, -8, {"train.lr": 1})]
    over_seeds, over_splits = dict(spread(Results(runs)).rows)["GRU, LL"]
    assert (over_seeds.mean, over_splits.mean, over_splits.n) == (-4, -1.5, 2)


def test_users_text_stays_text():
    text = r"=A1|<b>\input{x}_50%"
    table = Table("t", "T", ("a", "b"), [(text, [Cell("1", changes=text, n=1)])])
    assert r"| =A1\|&lt;b>\\input{x}\_50% |" in to_markdown(table)
    assert to_latex(table).count(r"=A1\textbar{}\textless{}b\textgreater{}\textbackslash{}input\{x\}\_50\%") == 2
    (row,) = csv.DictReader(io.StringIO(to_csv(table)))
    assert row["row"] == row["changes"] == f"'{text}"


@pytest.mark.system
def test_the_named_sweeps_fill_every_table_and_figure(out):
    small = [*TINY[:3], *LIGHT, "env.data=simulated", "env.episodes=50", "seed=0", "analysis.paper_probe_steps=300"]
    run_here(out, "sweeps=tree,radial,memoryless", *small)
    run_here(out, "sweeps=splits", "env.split_seed=1", *small)
    run_here(out, "sweeps=tmaze", "architecture=gru", "irl.epochs=2", *TINY, "seed=0")
    publish(out)
    write_paper(table_of(finished_in(out)), out / "paper")
    names = [f"table_{n}.{kind}" for n in range(1, 11) for kind in ("md", "tex", "csv")]
    names += [f"figure_{n}.{kind}" for n in range(1, 7) for kind in ("png", "pdf")]
    assert set(names) < {path.name for path in (out / "paper").iterdir()}
    tables = [build(Results(finished_in(out))) for build in (*PAPER_TABLES, *EXTRA_TABLES)]
    page = "".join(map(to_markdown, tables))
    gaps = {line.split(" | ")[0] for line in page.splitlines() if "missing" in line}
    assert gaps == {"| PCs 5–50"}  # eight units have no such components
    assert [draw_figure(spec, Results(finished_in(out)), "")[1] for spec in FIGURES.values()] == [""] * 6
    assert all(
        0 < to_markdown(table).count("simulated, shortened") < 4 for table in tables if table.name != "own_mazes"
    )
