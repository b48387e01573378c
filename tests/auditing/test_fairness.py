"""Every probe has its chance, every baseline is fair, and a doubt about the split reaches every measure."""

import copy

import numpy as np
import pytest
import torch
from scipy.signal import lfilter

import inherited_learned as il
from tests.auditing.wired import QUICK, TwoParts, two_inputs

PROBES = {name: value for name, value in QUICK.items() if name != "twins"}
SPREAD = {"spread": il.Statistic(lambda states, episodes: states.std(), shuffle=None)}


def holding(label, noise, rng):
    return label[..., None] * rng.uniform(0.5, 1.5, 6) + noise * rng.normal(size=(*label.shape, 6))


@pytest.mark.parametrize(
    ("shape", "groups"), [((60, 10), np.arange(60) % 2), ((60, 10), np.arange(60).clip(56)), ((2, 300), None)]
)
def test_a_probe_that_is_trained_on_one_animal_or_one_episode_finds_the_label(shape, groups):
    rng = np.random.default_rng(0)
    label = rng.normal(size=shape)
    episodes = il.Episodes.from_arrays(rng.normal(size=shape), labels={"y": label, "sign": label > 0}, groups=groups)
    metrics = il.audit_states(holding(label, 0.2, rng), holding(label, 9, rng), episodes, **PROBES).metrics()
    assert metrics["y/trained"] > 0.9 and metrics["sign/trained"] > 0.4


@pytest.mark.parametrize("size", [0, 1e-42])
def test_constant_networks_give_no_credit_to_any_measure(size):
    rng = np.random.default_rng(0)
    label = rng.normal(size=(60, 10))
    episodes, trained = (
        il.Episodes.from_arrays(rng.normal(size=(60, 10)), labels={"y": label}),
        holding(label, 0.2, rng),
    )
    dead = [np.float32(size * rng.normal(size=trained.shape)) + (0 if size else at) for at in range(3)]
    alive = [holding(label, 0.1, rng) * 0.1 * [1, 0, 0, 0, 0, 0] + rng.normal(size=trained.shape) / 4 for _ in range(3)]
    report = il.audit_states(trained, dead, episodes, statistics=SPREAD, baselines={"alive": alive}, **PROBES)
    for found in (report.findings["y"].effects, report.statistics["spread"]):
        assert found.verdict == "inconclusive" and "constant, or have underflowed" in found.reason
    assert (
        report.findings["y"].against["alive"].verdict
        == report.statistics["spread"].against["alive"].verdict
        == "higher"
    )


def recording(rng, memory):
    return lfilter([1], [1, -memory], rng.normal(size=(4000, 4)), axis=0).reshape(200, 20, 4)


def test_statistics_of_a_drifting_recording_are_resampled_in_blocks_or_declined():
    rng = np.random.default_rng(0)
    episodes = il.Episodes.from_arrays(np.zeros((200, 20, 1)))

    def audited(memory):
        trained, start = 2 * recording(rng, memory), recording(rng, memory)
        return il.audit_states(trained, None, episodes, start=start, statistics=SPREAD, **PROBES)

    still, slow, walking = audited(0), audited(0.95), audited(1)
    assert still.statistics["spread"].verdict == slow.statistics["spread"].verdict == "higher"
    assert [any("in blocks" in note for note in each.notes) for each in (still, slow)] == [False, True]
    assert walking.statistics["spread"].verdict == "inconclusive" and "drift" in walking.statistics["spread"].reason


def test_trials_that_are_sorted_by_a_class_do_not_count_as_drift():
    rng = np.random.default_rng(0)
    side = np.repeat([-1.0, 1.0], 400).reshape(80, 10)
    episodes = il.Episodes.from_arrays(np.zeros((80, 10, 1)), labels={"side": side})
    trained, start = holding(side, 1, rng), 0.3 * holding(side, 1, rng)
    report = il.audit_states(trained, None, episodes, start=start, labels=[], statistics=SPREAD, **PROBES)
    assert report.statistics["spread"].verdict == "higher"


@pytest.mark.parametrize("lost", [1, 2])
def test_a_checkpoint_of_nans_is_named_and_costs_only_its_own_cells(lost):
    torch.manual_seed(0)
    saved = {step: TwoParts(remembers=step > 0).state_dict() for step in range(3)}
    sound = {step: copy.deepcopy(each) for step, each in saved.items() if step != lost}
    saved[lost]["encoder.weight"].fill_(np.nan)
    grid, without = (
        il.audit_many(TwoParts(), two_inputs(), checkpoints=each, untrained=TwoParts, **QUICK)
        for each in (saved, sound)
    )
    assert grid.to_frame().equals(without.to_frame())
    assert f"Checkpoint {lost} is left out: its encoder.weight holds NaN" in grid.to_html()
