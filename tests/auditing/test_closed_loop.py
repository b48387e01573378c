import numpy as np
import pytest
import torch
from torch import nn

import inherited_learned as il
from tests.auditing.wired import QUICK, Keeper, cue_episodes, cues


def play(model, rng=None):
    """One step a call. An episode scores 1 if the last state's unit 0 has the cue's sign."""
    x, state = cues(rng or np.random.default_rng(np.random.randint(1000)), 200), None
    for now in x.split(1, dim=1):
        states, state = model(now, state)
    return (states[:, 0, 0] > 0) == (x[:, 0, 0] > 0)


def audited(model, evaluate, kind=nn.RNN, **options):
    return il.audit(model, cue_episodes(), untrained=lambda: Keeper(kind=kind), evaluate=evaluate, **QUICK | options)


@pytest.mark.parametrize("kind", [nn.RNN, nn.RNNCell])
def test_the_agent_needs_the_cue_and_not_the_distractor_though_it_holds_both(kind):
    torch.manual_seed(0)
    report = audited(Keeper(1.0, kind), play, kind)
    assert report.verdicts["cue"] == report.verdicts["distractor"] == "both"
    assert report.uses["cue"].startswith("Yes: the agent needs 'cue' for its return")
    assert report.uses["distractor"].startswith("No")
    erased = next(each for each in report.lesions if each.label == "cue")
    assert erased.intact == 1
    assert erased.change.low < -0.5 < erased.change.high
    assert "closed-loop play" in report.methods
    assert not any("open-loop" in note or "no lesions" in note or "other scores" in note for note in report.notes)


def test_every_call_gets_its_own_copy_and_the_same_seeds():
    model, draws = Keeper(1.0), []

    def careless(given):
        assert given is not model
        assert given.rnn.weight_hh_l0[0, 0] == 1
        draws.append((torch.rand(()).item(), np.random.rand()))
        scores = play(given)
        given.rnn.weight_hh_l0.zero_()
        return scores

    audited(model, careless, labels=["cue"], lesion_controls=2)
    assert len(draws) > 10
    assert len(set(draws)) == 1


def test_episodes_that_differ_between_calls_are_noted():
    rng = np.random.default_rng(0)
    report = audited(Keeper(1.0), lambda model: play(model, rng) + torch.tensor(rng.random(200)), labels=["cue"])
    assert any("Seed its environment" in note for note in report.notes)


OUTSIDE, COUNTS = Keeper(1.0), iter([200, 200, 150])


@pytest.mark.parametrize(
    ("evaluate", "options", "message"),
    [
        (lambda model: play(OUTSIDE), {}, "never ran layer 'rnn' of the model that it was given"),
        (lambda model: play(model).float().mean(), {}, "one number for each episode"),
        (lambda model: (play(model).float().mean(), 0.1), {}, "returned a pair"),
        (lambda model: play(model) * np.nan, {}, "NaN or infinite"),
        (lambda model: play(model)[: next(COUNTS)], {}, "fixed number of episodes"),
        (play, {"score": lambda outputs, episodes: outputs[:, 0]}, "Give one of them"),
        ([1.0], {}, "must be a function"),
    ],
)
def test_an_evaluation_that_cannot_judge_lesions_is_refused(evaluate, options, message):
    with pytest.raises(il.InputError, match=message):
        audited(OUTSIDE, evaluate, **options)


def test_a_map_shows_what_the_lesions_found():
    torch.manual_seed(0)
    options = {"untrained": Keeper, "evaluate": play, "labels": ["cue"], "lesion_controls": 2} | QUICK
    grid = il.audit_many(Keeper(1.0), cue_episodes(), **options)
    assert "rnn: Yes: the agent needs 'cue'" in str(grid)
    assert "and its controls by" in grid.to_html()
