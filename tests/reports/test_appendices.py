import numpy as np
import pytest

from inherited_learned.papers.mazes.appendix_figures import APPENDIX_FIGURES
from inherited_learned.papers.mazes.appendix_tables import APPENDIX_TABLES, table_11, table_12, transfer
from inherited_learned.papers.mazes.beyond_tables import BEYOND_TABLES, graded
from inherited_learned.papers.mazes.claims import MAZE_CLAIMS
from inherited_learned.papers.mazes.grid_tables import GRID_TABLES, grid_cells
from inherited_learned.papers.pages import write_paper
from inherited_learned.papers.scorecard import scorecard
from inherited_learned.reports.cells import TREE
from inherited_learned.reports.results import Results, marks_of
from inherited_learned.reports.table import table_of
from inherited_learned.runs.tracking.publish import publish
from tests.helpers import LIGHT, ROOT, finished_in, result, run_here


def test_a_run_fills_only_its_own_width_and_architecture():
    wide = {"architecture.hidden_size": 64}
    results = Results(
        [result(0, -1, wide), result(0, -2, wide, "lstm"), result(0, -3, {"architecture.hidden_size": 8}, "mingru")]
    )
    assert [cells[0].mean for _, cells in table_11(results).rows] == [None] * 4 + [-1, None, None]
    gru, lstm, _, mingru = (cells[0] for _, cells in table_12(results).rows)
    assert (gru.mean, gru.changes, lstm.mean) == (-1, "", -2)
    assert mingru.command.endswith("sweeps=architectures")


def test_transfer_gaps_are_paired_by_seed_for_any_mouse():
    seen = [result(seed, -1.0 - seed, metrics={"group_C3/ll_bits": -1.5}) for seed in range(3)]
    unseen = result(1, -2.25, {"env.holdout": "C3"}, metrics={"group_C3/ll_bits": -1.625})
    rows = dict(transfer(Results([*seen, unseen])).rows)
    assert [cell.mean for cell in rows["C3, LL"][:3]] == [-2.25, -0.25, -0.125]
    assert rows["B1, LL"][0].text == "missing"


def test_a_short_training_never_stands_in_for_the_published_one():
    arena = {"env": "arena", "encoding": "velocity", "train.epochs": 60}
    short = result(0, 0, arena, "banino", {"gridness/mean/trained/share": 0.5})
    assert marks_of([short], []) == ["shortened"]
    assert grid_cells(Results([short])).rows[-1][1][0].text == "not run"


def test_the_scorecard_sets_untrained_networks_against_our_own_trained_ones():
    def run(seed, encoding, epochs, share):
        stage, arena = "trained" if epochs else "untrained", {"env": "arena", "encoding": encoding}
        return result(seed, 0, arena | {"train.epochs": epochs}, "banino", {f"gridness/mean/{stage}/share": share})

    def rows(runs):
        table = scorecard("", "", [claim for claim in MAZE_CLAIMS if claim.where == "4.2"], Results(runs))
        return [(cells[1].mean, cells[3].text) for _, cells in table.rows]

    untrained = [run(seed, name, 0, share) for seed in range(5) for name, share in (("velocity", 0), ("tiles", 0.25))]
    assert rows([*untrained, run(0, "velocity", 60, 0.5)]) == [(None, "not testable")] * 3
    found = rows([*untrained, *(run(seed, "velocity", 3000, 0.5) for seed in range(3))])
    assert found == [(-0.5, "reproduced in direction"), (0.5, "reproduced in direction"), (-0.25, "not reproduced")]


def test_older_code_is_marked_only_beside_newer_runs_of_its_environment():
    old = result(0, -1, versions=(1, 2))
    newer = [result(0, -1, changes, "mlp", versions=(1, 3)) for changes in ({"env": "box"}, {})]
    assert [Results([old, run]).sample((TREE, "val/ll_bits")).marks for run in newer] == [[], ["older code"]]


def test_make_paper_has_every_sweep_that_the_tables_offer(tmp_path):
    (sweeps,) = write_paper(table_of([]), tmp_path)
    listed = "".join(line.partition(":=")[2] + "," for line in (ROOT / "Makefile").read_text().splitlines())
    assert set(sweeps.partition("=")[2].split(",")) < {name.strip() for name in listed.split(",")}


@pytest.mark.system
def test_the_named_sweeps_fill_the_appendices(out):
    """Lesions of each core, and other mice, are tested elsewhere."""
    small = ["seed=0", "train.epochs=1", "env.episodes=30"]
    mice = [*small, *LIGHT, "env.data=simulated", "analysis.paper_probe_steps=200"]
    run_here(out, "sweeps=dynamics", *mice)
    run_here(out, "sweeps=hidden_size,formation,architectures,unrestricted,actions,graded", *mice, "analysis=probes")
    run_here(out, "sweeps=tmaze", *small, *LIGHT, "irl.epochs=2")
    arena = ["seed=0", "env.episodes=30", "architecture.units=8", "architecture.hidden_size=8", "analysis.null_draws=1"]
    run_here(out, "sweeps=grid_cells,grid_tiles", *arena)
    box = ["seed=0", "env.episodes=100", "architecture.hidden_size=8", "train.epochs=1", "train.epoch_walks=64"]
    run_here(out, "sweeps=grid_control", *box, "analysis.null_draws=1")
    run_here(out, "sweeps=path_integration", *arena, "train.epochs=1", "train.epoch_paths=10")
    publish(out)
    results = Results(finished_in(out))
    tables = [build(results) for build in (*APPENDIX_TABLES, *GRID_TABLES, *BEYOND_TABLES)]
    gaps = {table.name for table in tables for _, cells in table.rows if any(cell.command for cell in cells)}
    assert gaps == {"architecture_lesions", "transfer"}
    assert [draw(results, "")[1] for draw in APPENDIX_FIGURES.values()] == [""] * 4
    ratios = [cells[0].mean for _, cells in graded(results).rows]
    np.testing.assert_allclose(ratios, [0, 0, 0.8, 0.8], atol=0.03)
    assert "audit/position/learned" in results.all[np.argmax([run.created for run in results.all])].metrics
