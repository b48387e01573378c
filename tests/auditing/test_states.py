"""Labels, masks, layouts and verdicts, through `audit_states`."""

import numpy as np
import pytest
import torch
from scipy.stats import ortho_group

import inherited_learned as il
from benchmarks.planted import VERDICT_ONLY, autocorrelated, planted_gain
from inherited_learned.auditing.report.text import caveats
from tests.auditing.cases import arrays, audit_of


def said(report, label="y"):
    return " ".join(caveats(report.findings[label], report.setup))


def score(report, rung="trained", label="y"):
    return report.findings[label].rungs[rung].score.value


@pytest.mark.parametrize("binary", [False, True])
def test_a_planted_score_is_measured(binary):
    report = planted_gain(0, 0.4, binary=binary).report
    assert report.verdicts == {"y": "both"}
    assert (score(report), score(report, "untrained")) == pytest.approx((0.7, 0.3), abs=0.06)
    if binary:  # the classes are even, so their entropy is a bit
        assert report.findings["y"].rungs["trained"].bits == pytest.approx(score(report), abs=0.01)


def test_every_kind_of_label_is_found_where_it_is_and_only_there():
    rng = np.random.default_rng(0)
    (heading, *position), side = rng.uniform(-np.pi, np.pi, (3, 120, 6)), rng.integers(2, size=120)
    held = [np.cos(heading), np.sin(heading), *position, side[:, None].repeat(6, axis=1)]
    trained, *twins = 0.1 * rng.standard_normal((3, 120, 6, 5))
    labels = {
        "heading": heading,
        "compass": np.degrees(heading) % 360,
        "position": np.stack(position, axis=2),
        "side": np.array(["left", "right"])[side],
        "noise": rng.standard_normal((120, 6)),
    }
    report = audit_of(labels, trained + np.stack(held, axis=2), twins, kinds={"heading": "angle", "compass": "degrees"})
    assert report.verdicts == dict.fromkeys(labels, "learned") | {"noise": "absent"}
    assert [each.kind for each in report.findings.values()] == ["angle", "angle", "vector", "class", "number"]
    assert score(report, label="compass") == pytest.approx(score(report, label="heading"))
    assert score(report, label="heading") > 0.95 and report.findings["side"].classes == ("left", "right")


@pytest.mark.parametrize("scale", [1e-12, 100])
def test_multiplying_or_rotating_the_states_changes_nothing(scale):
    y, trained, twins = arrays(twins=2)
    labels, options = {"y": y, "sign": y > 0}, {"conditional": True}
    moved = [(scale * s @ ortho_group.rvs(4, random_state=i)).astype("f") for i, s in enumerate([trained, twins[1]])]
    before, after = (
        audit_of(labels, trained, twins, **options),
        audit_of(labels, moved[0], [twins[0], moved[1]], **options),
    )
    assert after.verdicts == before.verdicts == {"y": "learned", "sign": "learned"}
    np.testing.assert_allclose(after.to_frame().value, before.to_frame().value, atol=5e-3)


def test_slow_drift_is_not_found_even_if_single_steps_are_given_as_episodes():
    rng = np.random.default_rng(0)
    y, (trained, *twins) = (
        autocorrelated(rng, 200, 20, memory=0.995),
        autocorrelated(rng, 600, 20, 16, memory=0.995).reshape(3, 200, 20, 16),
    )
    assert audit_of({"y": y}, trained, twins).verdicts == {"y": "absent"}
    alone = audit_of({"y": y.reshape(-1, 1)}, trained.reshape(-1, 1, 16), [twin.reshape(-1, 1, 16) for twin in twins])
    assert alone.findings["y"].unit == "block" and score(alone) < 0.05 and "continue each other" in said(alone)


def test_groups_are_kept_whole():
    rng, groups = np.random.default_rng(0), np.arange(120) % 12
    y, trained = (
        rng.normal(size=12)[groups],
        rng.normal(size=(12, 1, 12))[groups] + 0.01 * rng.normal(size=(120, 4, 12)),
    )
    arguments = {"y": y}, trained, list(rng.normal(size=(2, 120, 4, 12)))
    assert audit_of(*arguments, groups=groups).verdicts == {"y": "inconclusive"}
    assert audit_of(*arguments, groups=groups, split_by="episode").verdicts == {"y": "learned"}
    unseen = audit_of({"y": groups}, *arguments[1:], groups=groups)
    assert unseen.verdicts == {"y": "inconclusive"} and "never met" in unseen.findings["y"].effects.reason


def test_masks_and_gaps_pick_the_steps_and_scores_are_shown_over_time():
    y, trained, twins = arrays()
    trained[:, :4], late = twins[0][:, 4:], np.broadcast_to(np.arange(8) >= 4, y.shape)
    over_time = audit_of({"y": y}, trained, twins).findings["y"].rungs["trained"].over_time
    assert max(over_time[:4]) < 0.1 and min(over_time[4:]) > 0.4
    masked = audit_of({"y": y}, trained, twins, mask=late)
    assert masked.findings["y"].times == (4, 5, 6, 7) and score(masked) == pytest.approx(0.8, abs=0.06)
    gaps = audit_of({"y": np.where(late, y, np.nan)}, trained, twins)
    stray = np.where(late & (np.arange(60)[:, None] == 3), np.nan, y)
    assert "missing, and not scored, at 4 steps (the first in episode 3)" in said(
        audit_of({"y": stray}, trained, twins)
    )
    assert "missing" not in said(gaps) + said(masked)
    for same in (gaps, audit_of({"y": y, "late": late}, trained, twins, mask="late")):
        assert same.metrics() == masked.metrics()
    each = audit_of({"y": y, "early": y}, trained, twins, mask={"y": list(late), "early": ~late.ravel()})
    assert each.verdicts == {"y": "learned", "early": "absent"}
    text = audit_of({"y": np.where(late, np.where(y > 0, "up", "down"), "")}, trained, twins).findings["y"]
    assert (text.classes, text.steps) == (("down", "up"), 240)


def test_every_layout_of_ragged_states_gives_the_same_report():
    y, trained, twins = arrays(twins=2)
    real = np.arange(8) < (1 + np.arange(60) % 8)[:, None]

    def ragged(values):
        return [row[keep] for row, keep in zip(values, real, strict=True)]

    episodes = il.Episodes.from_arrays(ragged(0 * y), labels={"y": ragged(y)})
    layouts = [ragged, lambda s: s[real], lambda s: np.where(real[..., None], s, np.nan), torch.tensor]
    reports = [il.audit_states(lay(trained), [lay(t) for t in twins], episodes, **VERDICT_ONLY) for lay in layouts]
    reports.append(il.audit_states([trained], np.stack(twins), episodes, **VERDICT_ONLY))
    assert len({report.to_json() for report in reports}) == 1 and reports[0].verdicts == {"y": "learned"}


def test_the_baselines_explain_what_they_can():
    y, trained, twins = arrays()
    inputs, start, clock = twins[0][..., :2], y[:, :1], np.arange(8.0) + 0 * y
    lagged = np.pad(inputs[:, :-2, 0], [(0, 0), (2, 0)])
    labels = {"clock": clock, "input": inputs[..., 0], "recent": lagged, "start": start[:, 0], "y": y}
    trained = np.dstack([trained, clock, inputs, lagged, start + 0 * y])
    episodes, options = il.Episodes.from_arrays(inputs, labels=labels), {"kinds": {"clock": "number"}, "window": 3}
    options = VERDICT_ONLY | options | {"references": {"oracle": y[..., None]}, "conditional": True}
    report = il.audit_states(trained, twins[1:], episodes, initial_state=start, **options)
    words = {
        "clock": "The step number",
        "input": "The current input",
        "recent": "last 3 inputs",
        "start": "current input",
    }
    for label, phrase in words.items():
        assert phrase in said(report, label)
    assert "explain" not in said(report) and score(report, "oracle") > 0.99 and score(report, "input", "recent") < 0.02
    assert (
        report.findings["input"].conditional["trained"].value
        < 0.02
        < 0.6
        < report.findings["y"].conditional["trained"].value
    )
    assert abs(report.findings["y"].conditional["untrained"].value) < 0.03
    assert score(il.audit_states(trained, twins[1:], episodes, **options), "input", "start") < 0.02


def test_a_faint_trace_flips_under_read_out_noise_and_a_robust_code_does_not():
    y, trained, twins = arrays()
    faint, robust = (audit_of({"y": y}, trained * [size, 1, 1, 1], twins, readout_noise=0.1) for size in (1e-3, 1))
    assert faint.verdicts == robust.verdicts == {"y": "learned"}
    assert faint.findings["y"].flips and "the verdict is 'absent'" in said(faint) and not robust.findings["y"].flips


def test_more_labels_widen_the_intervals_and_one_twin_is_provisional():
    y, trained, twins = arrays()
    one, three = (audit_of(dict.fromkeys(names, y), trained, twins).findings["y"] for names in ("y", "xyz"))
    assert three.effects.learned.low < one.effects.learned.low - 0.005 and not one.provisional
    assert "one untrained network" in audit_of({"y": y}, trained, twins[0]).findings["y"].provisional


def test_rare_classes_and_guessed_kinds_are_named():
    y, trained, twins = arrays()
    labels = {"y": np.where(y > 0, "a", "b"), "count": (10 * y).round()}
    labels["y"][3, :2] = "z"
    report = audit_of(labels, trained, twins)
    assert "at 2 steps: class z" in said(report) and "read as a number" in said(report, "count")
    lone = audit_of({"y": np.arange(60) == 5}, trained, twins).findings["y"]
    assert lone.verdict == "inconclusive" and "a few episodes" in lone.effects.reason


Y, TRAINED, TWINS = arrays(count=10)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": {"flat": 0 * Y}}, "'flat' is constant"),
        ({"labels": {}}, "no label to audit"),
        ({"labels": {"y": np.where(np.arange(10)[:, None] == 2, Y, np.nan)}}, "'y' is scored in too few episodes"),
        ({"labels": {"y": 100 * Y}, "kinds": {"y": "angle"}}, "'degrees'"),
        ({"labels": {"y": np.where(Y > 0, "a", "b")}, "kinds": {"y": "number"}}, "holds text"),
        ({"kinds": {"y": "angel"}}, "Did you mean angle"),
        ({"kinds": {"x": "angle"}}, "no label 'x'"),
        ({"mask": Y}, "True or False"),
        ({"mask": Y[:, 1:] > 0}, r"mask does not fit .* shape \(10, 7\)"),
        ({"mask": Y > 99}, "no step to score"),
        ({"untrained": [TWINS[0], TWINS[0]]}, "repeats an earlier one"),
        ({"untrained": [TWINS[0], TWINS[1][:, 1:]]}, r"untrained\[1\] does not fit"),
        ({"untrained": TWINS[0].swapaxes(0, 1)}, r"\(episodes, time, units\) = \(10, 8, units\)"),
        ({"untrained": [*TWINS[0][:9], TWINS[0][9, 1:]]}, "7 steps for episode 9, which has 8"),
        ({"untrained": None}, "untrained does not fit"),
        ({"untrained": np.where(Y[..., None] == Y[4, 6], np.nan, TWINS[0])}, "episode 4 at step 6"),
        ({"groups": ["m"] * 10}, "only one group"),
        ({"groups": np.arange(10) // 2, "held_out": np.arange(10) < 3}, "cuts through a group"),
        ({"initial_state": Y[1:]}, "10 episodes"),
        ({"references": {"trained": TRAINED}}, "cannot be called"),
        ({"smalest_effect": 0.1}, "Did you mean smallest_effect"),
        ({"smallest_effect": 5}, "between 0 and 1"),
        ({"folds": 1}, "2 or more"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(il.InputError, match=message):
        audit_of(**{"labels": {"y": Y}, "trained": TRAINED, "untrained": TWINS} | change)
