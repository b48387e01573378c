"""The page, its figures and its files, from made-up runs."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from inherited_learned.errors import InputError
from inherited_learned.reports.records import Audited, RunRecord, Verdict
from inherited_learned.reports.summary import figures
from inherited_learned.reports.summary.conditions import sweep_of
from inherited_learned.reports.summary.page import write_summary
from tests.reports.summary.made_up import SCORE, fold, run, seeds


@pytest.fixture
def undrawn(monkeypatch):
    """Figures are built, but not turned into images, which takes most of the time."""
    monkeypatch.setattr("inherited_learned.reports.summary.page.image_of", lambda *_: b"")


def page_of(runs, folder):
    write_summary(sweep_of(runs), folder)
    return (folder / "index.html").read_text(encoding="utf-8")


def test_the_curve_against_a_key_has_the_means_and_their_intervals():
    values = {0.001: [1, 2, 4], 0.01: [5, 6, 9], 0.1: [2, 3, 3]}
    sweep = sweep_of([each for lr in values for each in seeds(values[lr], {"train.lr": lr})])
    (plot,) = figures.metric_plots(sweep, [SCORE])
    (axes,) = plot.figure.axes
    np.testing.assert_allclose(axes.lines[-1].get_xydata(), [(lr, np.mean(each)) for lr, each in values.items()])
    wanted = [stats.ttest_1samp(each, 0).confidence_interval() for each in values.values()]
    np.testing.assert_allclose([bar[:, 1] for bar in axes.collections[0].get_segments()], wanted)
    assert axes.get_xscale() == "log" and "3 seeds a condition" in plot.caption


def test_a_condition_on_no_curve_is_still_drawn_and_a_caption_counts_the_seeds_shown():
    runs = [*seeds([1, 2]), *seeds([3, 4], {"train.lr": 1}), run(0, 9, given={"architecture": "mlp"})]
    plots = {plot.name: plot.caption for plot in figures.metric_plots(sweep_of(runs), [SCORE])}
    assert list(plots) == ["against_train.lr", "conditions"] and "1 to 2 seeds" in plots["conditions"]
    runs += [run(2, metrics={"mine": lr}, changes={"train.lr": lr}) for lr in (0.1, 1)]
    assert "1 seed a condition" in next(figures.metric_plots(sweep_of(runs), ["mine"])).caption


def test_a_learning_curve_is_the_mean_at_the_epochs_that_were_scored():
    runs = [run(seed, curves=[{}, {SCORE: seed}, {}, {SCORE: 10 + 3 * seed}]) for seed in range(3)]
    (plot,) = figures.curve_plots(sweep_of(runs), ())
    assert plot.figure.axes[0].lines[0].get_xydata().tolist() == [[2, 1], [4, 13]]


def test_labels_and_statistics_with_odd_names_stay_text(tmp_path):
    name = r"=<b>$\x$_50%"
    label, statistic = Audited(name, "audit/x"), Audited(name, "statistic/x", is_statistic=True)
    metrics = dict(zip(label.metrics + statistic.metrics, [0.25, 0.75, 0.5, 30, 20, -10], strict=True))
    runs = [
        run(
            seed,
            0,
            {"env.note": note},
            metrics=metrics,
            verdicts={label: Verdict(verdict), statistic: Verdict("lower")},
        )
        for note in (name, "plain")
        for seed, verdict in enumerate(["both", "both", "learned?"])
    ]
    page = page_of(runs, tmp_path)
    assert "<b>$" not in page and r"=&lt;b&gt;$\x$_50%" in page
    assert all(f">{said}</span>" in page for said in ("2 both", "1 learned?", "3 lower"))
    escaped = r"=\textless{}b\textgreater{}\$\textbackslash{}x\$\_50\%"
    assert rf"{escaped} & plain & 3 & 30.0 & 20.0 & $-$10.0 & 3 lower" in (tmp_path / "statistics.tex").read_text()
    assert set(pd.read_csv(tmp_path / "summary.csv")["env.note"]) == {f"'{name}", "plain"}
    assert b"/Type3" not in (tmp_path / "labels.pdf").read_bytes()


@pytest.mark.usefixtures("undrawn")
def test_many_contrasts_get_a_table_for_each_metric_and_no_earlier_file_stays(tmp_path):
    rng = np.random.default_rng(0)
    grid = [{"train.lr": lr, "train.epochs": epochs} for lr in (1, 2, 3) for epochs in (1, 2, 3)]
    page_of([run(0, rng.random(), each, metrics={"val/accuracy": rng.random()}) for each in grid], tmp_path)
    assert {path.stem for path in tmp_path.glob("contrasts*.tex")} == {
        "contrasts_val-accuracy",
        "contrasts_val-ll_bits",
    }
    (tmp_path / "mine.tex").touch()
    page_of(seeds([1, 2]), tmp_path)
    assert {path.name for path in tmp_path.glob("*.tex")} == {"conditions.tex", "mine.tex"}


def test_another_page_is_not_overwritten(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match="out=DIR"):
        page_of(seeds([1]), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.usefixtures("undrawn")
def test_some_of_the_folds_are_marked_in_every_table_and_caption(tmp_path):
    runs = [fold(0, 0, lr, {"train.lr": lr}, {"a": 0.1 * lr, "b": 0.3 * lr}) for lr in (1, 2)]
    page = page_of(runs, tmp_path)
    made = [*tmp_path.glob("*.tex"), tmp_path / "contrasts.csv"]
    assert len(made) == 4 and all("1 of 3 folds" in path.read_text() for path in made)
    assert "1 seed a condition, 1 of 3 folds" in page
    table = pd.read_csv(tmp_path / "summary.csv")
    assert set(table["marks"]) == {"1 of 3 folds"} and set(table["over"]) == {"seeds", "participants"}


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("seed", range(12))
def test_any_mixture_of_runs_gives_a_page_that_lists_each_unfinished_one(seed, tmp_path):
    rng, label = np.random.default_rng(seed), Audited("x", "audit/x")
    options = {
        "train.lr": [0, 0.1, None],
        "architecture": ["gru", "mlp"],
        "env.sizes": [[1], [1, 2]],
        "env.gain": [-1, 1],
    }
    runs = [RunRecord("lost", tmp_path, "damaged", "no run.json")]
    for _ in range(seed * 2):
        changes = {key: values[rng.integers(len(values))] for key, values in options.items() if rng.random() < 0.4}
        state = "failed" if rng.random() < 0.3 or seed == 1 else "done"
        audited = {
            "verdicts": {label: Verdict("inconclusive")},
            "metrics": dict.fromkeys(label.metrics[: rng.integers(4)], 0.5),
        }
        curves = [{SCORE: rng.random()}] * rng.integers(3)
        results = {"curves": curves, **(audited if rng.random() < 0.5 else {})} if state == "done" else {}
        runs.append(run(int(rng.integers(3)), rng.random(), changes, state=state, **results))
    page = page_of(runs, tmp_path)
    assert page.count("<li><b>failed</b>") + page.count("<li><b>damaged</b>") == sum(not each.is_done for each in runs)
    assert len(pd.read_csv(tmp_path / "by_run.csv")) == len(runs)
