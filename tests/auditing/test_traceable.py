"""Networks that are not PyTorch modules."""

import numpy as np
import pytest
import torch

import inherited_learned as il
from tests.auditing.in_numpy import NumpyKeeper, forgetful, remembering, right_sign
from tests.auditing.wired import QUICK, Keeper, cue_episodes

EPISODES = cue_episodes(100)


def test_it_gets_the_numbers_that_the_same_module_gets_lesions_included():
    torch.manual_seed(0)
    model, start, twins = Keeper(memory=1.0), Keeper(), [Keeper() for _ in range(8)]
    options = QUICK | {"score": right_sign, "lesion_controls": 2, "baselines": {"matched": None}}
    theirs = il.audit(model, EPISODES, start=start, untrained=twins, **options)
    in_numpy = [NumpyKeeper.like(each) for each in twins]
    ours = il.audit(NumpyKeeper.like(model), EPISODES, start=NumpyKeeper.like(start), untrained=in_numpy, **options)
    assert ours.verdicts == theirs.verdicts == {"cue": "both", "distractor": "both"}
    assert ours.setup.propagates and ours.uses["cue"].startswith("Yes") and ours.uses == theirs.uses
    np.testing.assert_allclose(ours.to_frame()["value"], theirs.to_frame()["value"], atol=2e-3)


def test_it_plays_in_closed_loop():
    def evaluate(network):
        return np.bincount(EPISODES.episode_index, right_sign(network.trace(EPISODES)[1], EPISODES))

    report = il.audit(remembering(), EPISODES, untrained=forgetful, evaluate=evaluate, labels=["cue"], **QUICK)
    assert report.setup.closed_loop and report.uses["cue"].startswith("Yes")


def test_checkpoints_of_such_networks():
    saved = {0: forgetful(0), 9: remembering(), 12: NumpyKeeper(np.full((6, 6), np.nan), np.zeros((6, 6)))}
    options = {"layers": ["states"], "start": 0, "untrained": forgetful, "labels": ["cue"], "score": right_sign}
    grid = il.audit_many(saved[9], EPISODES, checkpoints=saved, **options, **QUICK)
    assert grid.verdicts == {("states", 0, "cue"): "inherited", ("states", 9, "cue"): "both"}
    assert "Checkpoint 12 is left out" in str(grid) and grid.reports["states", 9].lesions


def with_trace(trace):
    return type("Own", (), {"trace": staticmethod(trace)})()


def skipping_the_edit(episodes, edit=None):
    return remembering().trace(episodes)


def with_wrong_rows(episodes, edit=None):
    return remembering().trace(episodes, edit and (lambda states, rows: edit(states, rows[::-1])))


@pytest.mark.parametrize(
    ("trace", "cause"),
    [
        (lambda episodes: np.zeros((episodes.steps, 3)), "returned a ndarray"),
        (lambda episodes: (np.zeros((len(episodes), 4, 3)), None), "states of shape"),
        (skipping_the_edit, "did not give edit each"),
        (with_wrong_rows, "other states"),
    ],
)
def test_a_trace_that_breaks_the_contract_is_refused(trace, cause):
    with pytest.raises(il.InputError, match=cause):
        il.audit(with_trace(trace), EPISODES, untrained=forgetful, **QUICK)


@pytest.mark.parametrize(
    ("untrained", "cause"), [(None, "needs untrained="), (lambda seed: forgetful(0), "a seed of its own")]
)
def test_its_twins_must_be_given_and_differ(untrained, cause):
    with pytest.raises(il.InputError, match=cause):
        il.audit(remembering(), EPISODES, untrained=untrained, **QUICK)


def test_a_trace_without_an_edit_has_no_lesions_and_says_so():
    report = il.audit(
        with_trace(lambda episodes: remembering().trace(episodes)), EPISODES, untrained=forgetful, **QUICK
    )
    assert not report.lesions and any("trace takes no edit" in note for note in report.notes)


def test_a_module_whose_trace_is_something_else_is_audited_by_its_layer():
    class Eligible(Keeper):
        def trace(self, spikes):
            raise AssertionError

    assert "'rnn'" in il.audit(Eligible(), EPISODES, untrained=Eligible, labels=["cue"], **QUICK).setup.subject


def test_twins_that_alone_are_noisy_give_no_credit():
    def noisy(network):
        def trace(episodes):
            return network.trace(episodes)[0] + np.random.normal(size=(episodes.steps, 6)), None

        return with_trace(trace)

    report = il.audit(forgetful(0), EPISODES, untrained=lambda seed: noisy(forgetful(seed)), labels=["cue"], **QUICK)
    assert report.verdicts == {"cue": "inconclusive"} and "draws noise" in report.findings["cue"].effects.reason
    alike = il.audit(noisy(forgetful(0)), EPISODES, untrained=lambda seed: noisy(forgetful(seed)), **QUICK)
    assert alike.setup.has_noise and not report.setup.has_noise
