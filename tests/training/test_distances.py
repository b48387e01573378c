import numpy as np
import pytest
import torch

from inherited_learned import InputError, load_run
from inherited_learned.envs.box import HALF_SIDE, simulate_walks
from inherited_learned.models.distance_rnn import DistanceRNN
from inherited_learned.models.seeding import seeded
from inherited_learned.runs.config.compose import compose
from inherited_learned.tasks.arena.distance_loss import distance_loss, fused_backward
from tests.helpers import run_here


def test_the_walks_have_the_published_steps_and_stay_in_the_box():
    walks = simulate_walks(4000, np.random.default_rng(0))
    moves = np.diff(walks, axis=1)
    turns = np.diff(np.arctan2(moves[..., 1], moves[..., 0]))[np.abs(walks).max(axis=(1, 2)) < HALF_SIDE - 1]
    assert walks.shape == (4000, 10, 2) and HALF_SIDE - 0.01 < np.abs(walks).max() <= HALF_SIDE
    assert np.linalg.norm(moves, axis=2).mean() == pytest.approx(0.15 * np.sqrt(np.pi / 2), rel=0.01)
    assert np.cos(turns).mean() == pytest.approx(1 - 1 / (8 * np.pi), abs=0.003)  # I₁(κ) / I₀(κ), to first order


@pytest.mark.parametrize("count", [1, 7, 32])
def test_the_fused_loss_and_its_gradients_are_those_of_the_definition(count):
    with seeded(0):
        model = DistanceRNN(2, hidden_size=32)
        model.recurrent.weight.data += 0.1 * torch.randn(32, 32)
    walks = torch.from_numpy(simulate_walks(count, np.random.default_rng(0)))
    loss, gradients = fused_backward(model, walks.float(), 0.54, 1.2), [each.grad for each in model.parameters()]
    model.zero_grad()
    wanted = distance_loss(model.double(), walks, 0.54, 1.2)
    wanted.backward()
    assert loss == pytest.approx(wanted.item(), abs=1e-6)
    for found, each in zip(gradients, model.parameters(), strict=True):
        assert (found - each.grad).norm() < 1e-3 * each.grad.norm()
    states, places = model(walks.diff(dim=1), walks[:, 0]).flatten(0, 1).detach(), walks.flatten(0, 1)
    apart, gaps = ((each[:, None] - each).norm(dim=2) for each in (places, states))
    by_hand = 0.54 * (torch.exp(-(apart**2) / 2.88) * (gaps - apart) ** 2).mean() - 0.46 * states.mean()
    assert wanted.item() == pytest.approx(by_hand.item())


def test_a_run_in_the_box_learns_and_sets_its_gridness_against_its_start(tmp_path):
    small = ["env.episodes=200", "architecture.hidden_size=8", "train.epoch_walks=160", "train.batch_size=8"]
    short = ["train.epochs=2", "train.lr=0.01", "analysis.null_draws=1"]
    run = load_run(run_here(tmp_path, "env=box", *small, *short)[0].path)
    first, second = run.folder.curves()
    assert second["train/loss"] < first["train/loss"]
    assert {"statistic/gridness/difference_low", "gridness/minmax/trained/share", "val/loss"} < set(run.metrics)


@pytest.mark.parametrize(
    ("overrides", "fix"),
    [(["env=box", "architecture=gru"], "Use architecture=distance_rnn"), (["architecture=distance_rnn"], "env=box")],
)
def test_the_box_and_its_network_go_only_together(overrides, fix):
    with pytest.raises(InputError, match=fix):
        compose(overrides)
