import numpy as np
import pytest
import torch
from scipy import stats

from inherited_learned.analysis import latents
from inherited_learned.analysis.learning_curves import curves, places_of
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.splits import hold_out_fold
from inherited_learned.envs.choice_dataset import with_choices
from inherited_learned.models.policies import build_model
from inherited_learned.models.replay import replay
from inherited_learned.tasks.choices.study.playing import play
from inherited_learned.tasks.choices.study.study import ChoiceStudy, lesion_each
from tests.helpers import task_for


@pytest.fixture(scope="module")
def task():
    return task_for("env=reversal", "env.episodes=10")


def test_places_and_curves_on_a_schedule_worked_by_hand():
    labels = {
        "session": [[0] * 7 + [1] * 2, [0] * 4],
        "context": [[0, 0, 1, 1, 1, 1, 0, 0, 0], [0, 1, 1, 1]],
        "stimulus": [[0, 0, 1, 1, 0, 2, 0, 0, 1], [0, 0, 1, 2]],
    }
    episodes = Episodes.from_arrays([np.zeros(9), np.zeros(4)], [[0] * 9, [0, 0, 0, -1]], labels)
    at = places_of(episodes)
    assert at.block.tolist() == [0, 0, 1, 1, 1, 1, 2, 0, 0, 0, 1, 1, 1]
    assert at.encounter.tolist() == [0, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0]
    assert np.flatnonzero(at.inference).tolist() == [4, 5, 11, 12]
    correct = np.array([0, 1, 0, 1, 1, 0, 0, 1, 1, 1, 0, 1, 0.0])
    found = curves(correct, episodes, inference=True)
    assert found["inference"] == pytest.approx((0.75, stats.sem([0.5, 1]), 2))
    assert found["within_blocks"].mean == pytest.approx(stats.linregress(at.encounter[:9], correct[:9]).slope)


def test_each_variable_needs_a_latent_of_its_own():
    values = np.random.default_rng(0).standard_normal((50, 4))
    r = latents.correlations(values[:, :2], {"a": values[:, 2], "b": values[:, 3], "flat": np.full(50, 0.1)})
    np.testing.assert_allclose(r[:, :2], np.corrcoef(values.T)[:2, 2:])
    assert np.isnan(r[:, 2]).all()
    assert latents.matched(np.array([[0.96, -0.97], [0.2, 0.1]])).tolist() == [0.2, 0.97]
    assert latents.matched(np.array([[0.96, -0.97]])).tolist() == [0, 0.97]


def test_maps_and_rules_read_a_planted_network():
    """Its second latent, the only open one, moves half way to 2 tanh(reward / 2)."""
    model = build_model("disrnn", 2, 2, seed=0, hidden_size=2, update_layers=0, update_width=1).eval()
    for values in model.update.weights:
        values.data.zero_()
    model.update.weights[0].data[1, 0, 1, 0] = model.update.weights[2].data[1, 0, 0, 1] = 1
    model.latent.rho.data[:] = torch.tensor([1, 0.1])
    model.update.bottleneck.rho.data[:] = torch.tensor([[1, 1, 1, 1], [1, 0.1, 0.9, 0.8]])
    maps = latents.bottlenecks(model, ["choice", "reward"])
    np.testing.assert_allclose(maps.arrays["sigma/update"][0], [1, 0.1, 0.8, 0.9], atol=1e-4)
    rng = np.random.default_rng(0)
    seen, states = rng.integers(2, size=(40, 2)), rng.random((40, 2))
    rules = latents.update_rules(model, seen, states, ["choice", "reward"], np.array([1, 25]))
    assert rules["rule_1/trials"].tolist() == ["its inputs all 0", "reward = 25"]
    np.testing.assert_allclose(rules["rule_1/after"][0], rules["rule_1/before"] / 2 + [[0], [np.tanh(0.5)]], atol=1e-6)
    assert "rule_2/after" not in rules


def test_a_playing_network_is_fed_the_choices_that_it_made(task):
    model, schedules = build_model("disrnn", 18, 2, seed=0, hidden_size=3).eval(), task.validation
    played = play(model, schedules, schedules.labels["payoffs"], task.coding, np.random.default_rng(3)).probabilities
    choice = (played[:, 0] <= np.random.default_rng(3).random((512, len(schedules))).T.ravel()).astype(int)
    own = with_choices(schedules, choice, choice == schedules.labels["correct"], task.coding)
    np.testing.assert_allclose(played, replay(model, own).probabilities, atol=1e-6)
    assert np.abs(played - replay(model, schedules).probabilities).max() > 0.01


def test_a_lesion_matters_only_for_a_latent_that_is_read(task):
    model = build_model("disrnn", 18, 2, seed=0, hidden_size=2, update_layers=0).eval()
    model.latent.rho.data[:] = torch.tensor([0.2, 0.1])
    model.choice.bottleneck.gain.data[0, 1] = model.update.bottleneck.gain.data[0, 19] = 0
    found = lesion_each(ChoiceStudy(task, model, "sr", {}), model).metrics
    for name in ("likelihood", "played/inference", "predicted/inference"):
        assert found[f"lesion/latent_1/{name}"] == found[f"lesion/none/{name}"] != found[f"lesion/latent_2/{name}"]


def test_folds_part_the_groups_whatever_their_order():
    groups = np.random.default_rng(0).choice(list("abcdefghijk"), 60)
    masks = np.array([hold_out_fold(groups, 4, fold, 0) for fold in range(4)])
    assert (masks.sum(axis=0) == 1).all()
    assert sorted(len(set(groups[mask])) for mask in masks) == [2, 3, 3, 3]
    assert (hold_out_fold(groups[::-1], 4, 2, 0) == masks[2, ::-1]).all()


def test_a_code_that_changes_its_sign_between_sessions_is_still_found():
    pair, late = np.tile([0.0, 1.0], 50), np.arange(100) >= 50
    code = np.where(late, 0.5 - pair, pair - 0.5)[:, None]
    assert latents.correlations(code, {"pair": pair}) == pytest.approx(0)
    assert latents.strength_within(code, {"pair": pair}, [late, ~late]) == pytest.approx(1)
