"""`plot` and `il.compare`, on simulated states."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import inherited_learned as il

RNG = np.random.default_rng(0)
Y = RNG.normal(size=(80, 4))
EPISODES = il.Episodes.from_arrays(
    RNG.normal(size=(80, 4, 1)), labels={"$y$": Y, "tag": np.digitize(Y, np.linspace(-1.5, 1.5, 16)).astype(str)}
)
QUICK = {"progress": False, "conditional": False, "readout_noise": 0}


def holding(strength):
    return np.dstack([strength * Y, 0 * Y]) + RNG.normal(size=(80, 4, 2))


def audited(*strengths, **options):
    options = {"labels": ["$y$"]} | QUICK | options
    return il.audit_states([holding(each) for each in strengths], [holding(0.5), holding(0.5)], EPISODES, **options)


@pytest.fixture(scope="module")
def report():
    return audited(3, labels=None, across_time=True, statistics={"size": il.statistics.participation_ratio})


def test_the_ladder_and_the_curves_show_the_reports_own_numbers(report):
    finding, axes = report.findings["$y$"], Figure().subplots(1, 3)
    assert report.plot("$y$", ax=axes[0]) is axes[0]
    bars = {
        name.get_text(): bar.get_width() for name, bar in zip(axes[0].get_yticklabels(), axes[0].patches, strict=True)
    }
    assert bars["trained"] == finding.rungs["trained"].score.value
    assert bars["untrained twins"] == finding.rungs["untrained"].score.value
    curve = report.plot("$y$", "time", ax=axes[1]).lines[-1]
    assert tuple(curve.get_ydata()) == finding.rungs["trained"].over_time
    (mesh,) = report.plot("$y$", "across_time", network="untrained", ax=axes[2]).collections
    np.testing.assert_array_equal(mesh.get_array(), finding.across_time.scores["untrained"])


def test_seventeen_classes_have_seventeen_colours_and_a_pdf_has_real_fonts(report, tmp_path):
    axes = report.plot("tag", "states", save=tmp_path / "states.pdf")
    assert len({tuple(each) for each in axes.collections[0].get_facecolors()}) == len(axes.get_legend().texts) == 17
    assert b"/Type3" not in (pdf := (tmp_path / "states.pdf").read_bytes()) and b"/FontFile2" in pdf
    assert report.plot("size", save=tmp_path / "size.svg").get_xlabel() == "size"


@pytest.mark.parametrize(
    ("arguments", "named"), [(["y"], "no label"), (["tag", "bars"], "Choose from"), (["size", "time"], "only a ladder")]
)
def test_a_figure_that_cannot_be_drawn_is_refused(report, arguments, named):
    with pytest.raises(il.InputError, match=named):
        report.plot(*arguments)


def test_one_time_makes_no_curve_and_its_page_keeps_off_what_does_not_apply():
    samples = il.Episodes.from_samples(Y[:, 1:], labels={"y": Y[:, 0]})
    report = il.audit_states(Y, [RNG.normal(size=Y.shape) for _ in range(2)], samples, **QUICK)
    with pytest.raises(il.InputError, match="only one time"):
        report.plot("y", "time", ax=Figure().subplots())
    page = report.to_html()
    assert not [words for words in ("Over time", "step number", "trajectories", "propagate") if words in page]
    assert page.index("How much could be known?") < page.index("<img")


def test_a_grid_draws_the_trained_score_by_layer():
    def network(*strengths):
        return {layer: holding(each) for layer, each in zip(("net.low", "net.high"), strengths, strict=True)}

    grid = il.audit_states(network(1, 3), [network(1, 0), network(1, 0)], EPISODES, labels=["$y$"], **QUICK)
    axes = grid.plot("$y$", ax=Figure().subplots())
    assert [each.get_text() for each in axes.get_xticklabels()] == ["low", "high"]
    assert list(axes.lines[-1].get_ydata()) == grid.to_frame().trained.tolist()
    with pytest.raises(il.InputError, match="only one checkpoint"):
        grid.plot("$y$", "checkpoint")


def test_conditions_are_contrasted_as_scipy_would_and_paired_only_by_seed(tmp_path):
    weak, strong = [audited(each) for each in (0.8, 1, 1.2)], [audited(each) for each in (2, 3, 4)]
    before, after = ([each.metrics()["$y$/trained"] for each in side] for side in (weak, strong))
    files = [each.save(tmp_path / f"{at}.json") for at, each in enumerate(strong)]
    unpaired = il.compare({"=a <b>": weak, "strong": files}, simulated=True)
    paired = il.compare({1: dict(enumerate(weak)), 2: dict(enumerate(strong))})
    for found, test in (
        (unpaired, stats.ttest_ind(after, before, equal_var=False)),
        (paired, stats.ttest_rel(after, before)),
    ):
        contrast = found.contrasts().iloc[0]
        assert contrast.metric.endswith("/trained") and contrast.p == pytest.approx(test.pvalue)
        assert (contrast.low, contrast.high) == pytest.approx(test.confidence_interval())
    page = unpaired.save(tmp_path / "page").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page and "simulated" in page and "3 both" in page and "3 both" in str(unpaired)
    assert len(pd.read_csv(tmp_path / "page" / "by_run.csv")) == 6 and (tmp_path / "page" / "labels.pdf").exists()


def test_a_report_of_several_networks_gives_one_sample_for_each():
    report = audited(1, 2, 4)
    means = il.compare({"all": report}).to_frame().set_index("metric")
    trained, learned = (means[means.index.str.endswith(end)].iloc[0] for end in ("/trained", "/learned"))
    assert trained.n == 3 and trained.sd == pytest.approx(np.std(report.findings["$y$"].rungs["trained"].each, ddof=1))
    assert learned["mean"] == pytest.approx(report.findings["$y$"].effects.learned.value)
    for bad, named in (({"a": [report, report]}, "twice"), ({"a": {0: report}}, "one network"), ([report], "a dict")):
        with pytest.raises(il.InputError, match=named):
            il.compare(bad)


def test_networks_that_share_their_twins_keep_the_twins_spread_in_their_interval():
    trained, twins = holding(3), [holding(each) for each in (0.5, 1, 2)]
    reports = [il.audit_states(trained, twins, EPISODES, labels=["$y$"], **QUICK) for _ in range(3)]
    means = il.compare({"all": reports}).to_frame().set_index("metric")
    learned, finding = means[means.index.str.endswith("/learned")].iloc[0], reports[0].findings["$y$"]
    assert learned.sd == pytest.approx(np.std(finding.rungs["untrained"].each, ddof=1))
    assert learned["mean"] == pytest.approx(finding.effects.learned.value)
