"""Few rows for each unit, drift, and dirty data. Each test that must find nothing has one that must find something."""

import numpy as np
import pytest
from scipy.stats import ortho_group

import inherited_learned as il
from benchmarks.planted import CREDIT, VERDICT_ONLY, autocorrelated
from inherited_learned.auditing.outliers import stray_values
from inherited_learned.auditing.report.text import caveats
from tests.auditing.cases import arrays, audit_of


def finding(label, trained, twins, **options):
    return audit_of({"y": label}, trained, twins, **options).findings["y"]


def holding(rng, label, strength, units=6):
    """Unit noise, with the label in the first unit."""
    states = rng.standard_normal((*label.shape, units))
    states[..., 0] += strength * label
    return states


@pytest.mark.parametrize("kind", ["number", "class"])
@pytest.mark.parametrize("nuisance", [0.02, 1.0])
def test_silencing_or_adding_nuisance_units_changes_nothing(kind, nuisance):
    rng = np.random.default_rng(1)
    y = rng.standard_normal((120, 5)) if kind == "number" else rng.choice([-1.0, 1.0], (120, 5))
    core = holding(rng, y, 1.2)

    def padded(sd):
        return np.dstack([core, sd * rng.standard_normal((120, 5, 110))])

    silencing = finding(y, padded(0), [padded(nuisance) for _ in range(3)])
    adding = finding(y, padded(nuisance), [padded(1e-4 * (1 + k)) for k in range(3)])
    for each in (silencing, adding):
        assert each.verdict in ("inherited", "inconclusive") and abs(each.effects.learned.value) < 0.08
    if nuisance < 1:  # a probe that does not whiten fully loses nothing to faint units
        assert adding.verdict == "inherited"
        assert silencing.rungs["untrained"].score.value > silencing.rungs["trained"].score.value - 0.03
    else:
        assert silencing.rungs["trained"].score.value > silencing.rungs["untrained"].score.value + 0.1
        assert silencing.allowed_for_few_rows
        assert silencing.verdict == "inherited" or "steps for 116 dimensions" in silencing.effects.reason


@pytest.mark.parametrize("units", [100, 300])
def test_a_wide_layer_shows_a_real_gain_and_scale_and_rotation_do_not_matter(units):
    rng = np.random.default_rng(0)
    y = rng.standard_normal((200, 1))
    trained, twins = holding(rng, y, 8, units), [holding(rng, y, 0, units) for _ in range(4)]
    plain = finding(y, trained, twins)
    moved = finding(y, 1e3 * trained @ ortho_group.rvs(units, random_state=0), twins)
    assert plain.verdict in CREDIT
    assert moved.effects.learned.value == pytest.approx(plain.effects.learned.value, abs=1e-3)


def test_a_wide_layer_with_few_rows_cannot_show_absence():
    rng = np.random.default_rng(0)
    y = rng.standard_normal((300, 1))
    trained, *twins = (holding(rng, y, 0, 200) for _ in range(4))
    assert finding(y, trained, twins).verdict == "inconclusive"


def recording(rng, pieces, memory, width, steps=4000):
    return autocorrelated(rng, 1, steps, width, memory=memory).reshape(pieces, -1, width)


@pytest.mark.parametrize(
    "form", ["8 pieces", "groups", "shuffled", "classes", "noisy", "8 noisy pieces", "one value a piece", "held out"]
)
def test_unrelated_drifts_in_one_recording_get_no_credit(form):
    rng, pieces = np.random.default_rng(0), 8 if form.startswith("8") else 80
    options = {"groups": {"groups": np.arange(80) // 4}, "held out": {"held_out": np.arange(80) % 2 == 0}}.get(form, {})
    for _ in range(4):
        walks = rng.standard_normal((4000, 13)).cumsum(axis=0).reshape(pieces, -1, 13)
        walks = rng.permutation(walks) if form == "shuffled" else walks
        walks = walks + 15 * rng.standard_normal(walks.shape) if "noisy" in form else walks
        y = walks[..., 0] > np.median(walks[..., 0]) if form == "classes" else walks[..., 0]
        y = y[:, 0] if form == "one value a piece" else y
        found = finding(y, walks[..., 1:], list(rng.standard_normal((2, *walks[..., 1:].shape))), **options)
        assert found.verdict == "inconclusive" and not found.stretches
    assert "continue each other" in found.effects.reason and "separate recordings" in found.effects.reason


@pytest.mark.parametrize(("memory", "unit"), [(0.5, "episode"), (0.95, "block")])
def test_one_recording_that_outlasts_its_memory_gets_a_verdict(memory, unit):
    rng = np.random.default_rng(0)
    y, (trained, *twins) = recording(rng, 200, memory, 1)[..., 0], (recording(rng, 200, memory, 4) for _ in range(4))
    assert finding(y, trained, twins).verdict not in CREDIT
    trained[..., 0] += 2 * y
    found = finding(y, trained, twins)
    assert (found.verdict, found.unit) == ("learned", unit)


@pytest.mark.parametrize("form", ["sorted classes", "sorted numbers", "a walk", "sessions"])
def test_a_slow_label_alone_is_no_reason_to_decline(form):
    rng = np.random.default_rng(0)
    y = {
        "sorted classes": np.arange(1200) // 600,
        "sorted numbers": np.sort(rng.standard_normal(120)).repeat(10),
        "a walk": rng.standard_normal(1200).cumsum() / 8,
        "sessions": rng.standard_normal((20, 60)).cumsum(axis=1) / 4,
    }[form].reshape(120, 10)
    trained, *twins = (holding(rng, y, strength) for strength in (4, 0, 0, 0))
    if form == "sessions":
        trained[..., 1:] = rng.standard_normal((20, 60, 5)).cumsum(axis=1).reshape(120, 10, 5)
    assert finding(y, trained, twins, groups=np.arange(120) // 6 if form == "sessions" else None).verdict == "learned"


@pytest.mark.parametrize(("kind", "count"), [("number", 1), ("number", 90), ("vector", 4), ("degrees", 4)])
def test_a_code_for_missing_is_named(kind, count):
    y, trained, twins = arrays()
    y = np.dstack([trained[..., 1], y]) if kind == "vector" else 40 * y if kind == "degrees" else y
    y.reshape(480, -1)[11 : 11 + count, -1] = -999
    found = finding(y, trained, twins, kinds={"y": kind})
    assert found.verdict == "inconclusive" and "-999" in found.effects.reason
    assert "episode 1 step" in found.effects.reason and f"{count} step" in found.effects.reason


def test_any_far_value_that_repeats_is_named_at_its_own_steps():
    y, trained, twins = arrays()
    y[::2, [1, 6]] = 123.4
    assert "60 steps (episode 0 steps 1 and 6, episode 2" in finding(y, trained, twins).effects.reason


def test_long_tails_and_sparse_labels_are_not_strays():
    rng = np.random.default_rng(0)
    tails = [rng.lognormal(size=2000), rng.exponential(size=50), rng.standard_t(4, 5000), rng.poisson(30, 500) * 1.0]
    sparse = [np.where(rng.random(2000) < 0.02, size, 0) for size in (100, rng.random(2000))]
    two_modes = 10 * (rng.random(2000) < 0.1) + 0.01 * rng.standard_normal(2000)
    coherences = rng.choice([-1.0, 1.0], 500) * rng.choice([0, 5, 10, 20, 40, 100], 500)
    assert not any(stray_values(values).any() for values in [*tails, *sparse, two_modes, coherences])


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("size", [1e3, 1e15])
def test_an_episode_that_blows_up_is_named_and_changes_little(classes, size):
    y, trained, twins = arrays(count=100)
    y = y > 0 if classes else y
    clean = finding(y, trained, twins)
    trained[7, 3:] *= np.geomspace(5, size, 5)[:, None]
    found = finding(y, trained, twins)
    assert (
        found.verdict == "learned" and "trained network 0 blows up" in found.notes[0] and "episode 7" in found.notes[0]
    )
    assert found.effects.learned.value == pytest.approx(clean.effects.learned.value, abs=0.02)
    trained[:12] *= size
    assert finding(y, trained, twins).effects.learned.value == pytest.approx(clean.effects.learned.value, abs=0.1)


def test_whether_far_states_are_drawn_in_is_not_chosen_by_the_held_out_labels():
    rng, held = np.random.default_rng(0), np.arange(200) % 2 == 0
    y = autocorrelated(rng, 200, 8) * np.where(np.arange(200)[:, None] < 20, 20, 1)
    trained, twins = holding(rng, y, 10), [holding(rng, y, 0) for _ in range(2)]
    unrelated = np.where(held[:, None], rng.permutation(y), y)
    honest, spoilt = (finding(label, trained, twins, held_out=held) for label in (y, unrelated))
    assert honest.rungs["trained"].score.value > 0.9 and not honest.notes
    np.testing.assert_allclose(honest.probes[0].weights, spoilt.probes[0].weights, rtol=1e-3, atol=1e-6)


def test_a_rare_event_with_a_huge_code_is_kept():
    rng = np.random.default_rng(0)
    y = rng.random((400, 1)) < 0.08
    found = finding(y, holding(rng, y, 300), [holding(rng, y, 0) for _ in range(3)])
    assert found.verdict == "learned" and not found.notes


@pytest.mark.parametrize(("size", "rotated"), [(1e6, False), (1e12, False), (1e5, True)])
def test_one_huge_irrelevant_unit_changes_no_score(size, rotated):
    y, trained, twins = arrays()
    labels, huge = {"y": y, "sign": y > 0}, trained * [1, size, 1, 1]
    huge = huge @ ortho_group.rvs(4, random_state=0) if rotated else huge
    clean, dirty = audit_of(labels, trained, twins), audit_of(labels, huge, twins)
    for name in ("y/trained", "sign/trained"):
        assert dirty.metrics()[name] == pytest.approx(clean.metrics()[name], abs=0.02)
    assert rotated or "Unit 1 of trained network 0" in dirty.notes[0]


def test_a_vectors_columns_count_alike_whatever_their_units():
    y, trained, twins = arrays()
    vector = np.dstack([y, np.random.default_rng(1).standard_normal(y.shape), 0 * y + 0.1])
    same, mixed = (finding(vector * units, trained, twins) for units in (1, [1e-3, 1e3, 7]))
    assert mixed.effects.learned.value == pytest.approx(same.effects.learned.value) == pytest.approx(0.4, abs=0.06)


@pytest.mark.parametrize(
    ("inputs", "noise", "times"), [("numbers", 0, 2), ("numbers", 0.3, 9), ("tokens", 0.3, 3), ("none", 0, 3)]
)
def test_copies_of_an_episode_are_held_out_together(inputs, noise, times):
    rng = np.random.default_rng(0)
    x = {"numbers": rng.standard_normal((24, 12)), "tokens": rng.integers(5, size=(24, 12)), "none": np.zeros((24, 12))}
    copies = rng.permutation(np.arange(24).repeat(times))
    y, memorable = rng.standard_normal(24)[copies], rng.standard_normal((24, 1, 40)).repeat(12, axis=1)
    trained = (memorable + 0.1 * rng.standard_normal(memorable.shape))[copies]
    trained += noise * rng.standard_normal(trained.shape)
    episodes = il.Episodes.from_arrays(x[inputs][copies], labels={"y": y})
    twins = list(rng.standard_normal((2, *trained.shape)))
    report = il.audit_states(trained, twins, episodes, **VERDICT_ONLY)
    assert report.verdicts["y"] not in CREDIT and report.findings["y"].units == 24
    assert f"{24 * (times - 1)} episodes repeat an earlier one" in report.notes[0]
    split = il.audit_states(trained, twins, episodes, held_out=np.arange(len(y)) % 3 == 0, **VERDICT_ONLY)
    assert "copies on both sides" in split.findings["y"].effects.reason


@pytest.mark.parametrize("bits", [1, 4])
def test_a_task_with_few_kinds_of_trial_repeats_them_fairly(bits):
    rng = np.random.default_rng(0)
    x = np.pad(rng.integers(2, size=(70, bits)), [(0, 0), (0, 3)])
    y = x.sum(axis=1, keepdims=True).repeat(bits + 3, axis=1) % 2
    twins = list(rng.standard_normal((2, *y.shape, 1)))
    remembered = np.dstack([y, (x * 2.0 ** np.arange(bits + 3)).cumsum(axis=1) + np.arange(bits + 3) / 9])
    report = il.audit_states(remembered, twins, il.Episodes.from_arrays(x, labels={"y": y}), **VERDICT_ONLY)
    assert report.verdicts == {"y": "learned"} and report.findings["y"].units == 70
    assert any("Only 2 of the episodes differ" in note for note in report.findings["y"].notes) == (bits == 1)


def test_walks_that_recur_by_chance_in_a_small_maze_are_not_copies():
    rng = np.random.default_rng(0)
    x = np.where(rng.random((120, 8)) < 0.8, 1, -1).cumsum(axis=1)
    trained, *twins = (np.tanh((x[..., None] * rng.standard_normal(3)).cumsum(axis=1) / 20) for _ in range(3))
    episodes, held = il.Episodes.from_arrays(x, labels={"y": x + 0.5}), np.arange(120) < 40
    report = il.audit_states(trained, twins, episodes, held_out=held, **VERDICT_ONLY)
    assert len(np.unique(x, axis=0)) < 80 and report.findings["y"].units == 40
    assert "repeat" not in report.findings["y"].effects.reason


def test_a_report_says_when_it_is_outside_the_calibrated_range():
    rng = np.random.default_rng(0)
    for count, units, words in ((40, 10, None), (40, 4, "has 4 units"), (10, 30, "fewer steps for 'y'")):
        y = rng.standard_normal((count, 1))
        report = audit_of({"y": y}, holding(rng, y, 1, units), holding(rng, y, 0, units))
        outside = [note for note in report.notes if "calibrated" in note]
        assert words in outside[0] if words else not outside


def test_a_class_that_looks_like_a_code_for_missing_is_pointed_out():
    y, trained, twins = arrays()
    labels = (y > 0) * 1
    labels[2:30:9, 0] = -999
    report = audit_of({"y": labels}, trained, twins)
    assert "-999 is read as a class, at 4 steps (episode 2" in " ".join(caveats(report.findings["y"], report.setup))
