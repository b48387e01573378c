import copy
import os

import numpy as np
import pytest
import torch

from inherited_learned.data.episodes import Episodes
from inherited_learned.models.batch import Batcher
from inherited_learned.models.policies import build_model
from inherited_learned.models.replay import replay
from inherited_learned.training.checkpoints import DamagedCheckpoint, load_checkpoint, save_checkpoint
from inherited_learned.training.loop import Diverged, make_optimizer, train, update
from inherited_learned.training.settings import TrainSettings
from inherited_learned.training.supervised import Supervised
from inherited_learned.training.targets import score_actions, soft_targets
from tests.helpers import random_episodes


def delayed_copy(seed):
    """The action is the observation of one step before."""
    bits = np.random.default_rng(seed).integers(2, size=(60, 13))
    return Episodes.from_arrays(list(bits[:, 1:]), [[-1, *row[1:-1]] for row in bits])


def fit(name="gru", seed=0, dropout=0.1, **settings):
    model, episodes = build_model(name, 1, 2, seed=seed, hidden_size=12, dropout=dropout), delayed_copy(0)
    chosen = TrainSettings(**{"lr": 0.03, "batch_size": 16} | settings)
    return model, list(train(Supervised(model, chosen, episodes, delayed_copy(1)), make_optimizer(model), seed=seed))


def test_the_gru_learns_what_needs_memory_and_the_mlp_cannot():
    assert fit("gru", epochs=30)[1][-1]["val/accuracy"] == 1
    assert fit("mlp", epochs=30)[1][-1]["val/ll_bits"] == pytest.approx(-1, abs=0.02)


def test_chunks_reset_the_state_unless_it_is_carried():
    assert fit(epochs=30, chunk_length=2)[1][-1]["val/accuracy"] < 0.85
    assert fit(epochs=30, chunk_length=2, carry_state=True)[1][-1]["val/accuracy"] > 0.95


def test_the_seed_fixes_the_result():
    first, again, other = (fit(seed=seed, epochs=3)[1] for seed in (0, 0, 1))
    assert first == again != other


def test_the_loop_equals_a_plain_one_with_stock_parts():
    episodes = random_episodes(np.random.default_rng(0), [5, 2, 7])
    ours = build_model("gru", 5, 3, seed=0, hidden_size=6, dropout=0.0)
    plain, settings = copy.deepcopy(ours), TrainSettings(epochs=6, lr=0.02, clip_norm=0.1)
    curves = list(train(Supervised(ours, settings, episodes, episodes), make_optimizer(ours), seed=0))
    optimizer = torch.optim.Adam(plain.parameters(), lr=0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 6)
    for entry in curves:
        pieces = torch.tensor(episodes.observations).split([5, 2, 7])
        logits = plain.head(torch.cat([plain.core(plain.embed(piece).relu())[0] for piece in pieces]))
        loss = torch.nn.functional.cross_entropy(logits, torch.tensor(episodes.actions))
        assert entry["train/loss_bits"] == pytest.approx(loss.item() / np.log(2), abs=1e-5)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 0.1)
        optimizer.step()
        schedule.step()
    np.testing.assert_allclose(replay(ours, episodes).probabilities, replay(plain, episodes).probabilities, atol=1e-4)


@pytest.mark.parametrize("lr", [1e3, 1e30])
def test_divergence_is_an_error(lr):
    with pytest.raises(Diverged, match=r"Lower train\.lr"):
        fit(epochs=5, lr=lr)


def test_targets_and_scores_by_hand():
    episodes = Episodes.from_arrays([[0, 0, 0, 0]], [[0, 0, 1, -1]], {"node": [[0, 0, 1, 1]]})
    np.testing.assert_allclose(
        soft_targets(episodes, "state_policy", (2, 2)), [[0.75, 0.25]] * 2 + [[1 / 3, 2 / 3], [0, 0]]
    )
    assert score_actions(np.array([[0.75, 0.25]] * 3), np.array([1, 1, -1])) == (-2, 0)


def test_a_checkpoint_with_damage_or_code_is_refused(tmp_path):
    path = tmp_path / "model.pt"
    save_checkpoint(path, {"w": torch.zeros(5000)})
    whole = path.read_bytes()
    assert load_checkpoint(path)["w"].sum() == 0
    for damaged in (whole[:-100], whole[:10_000] + b"\x01" + whole[10_001:]):
        path.write_bytes(damaged)
        with pytest.raises(DamagedCheckpoint):
            load_checkpoint(path)
    save_checkpoint(path, {"w": os.getcwd})
    with pytest.raises(DamagedCheckpoint):
        load_checkpoint(path)


@pytest.mark.parametrize("limit", [0.01, 100.0])
def test_an_update_is_that_of_stock_pytorch(limit):
    episodes = random_episodes(np.random.default_rng(0), [9, 4, 6])
    ours, stock = (build_model("gru", 5, 3, seed=0, hidden_size=8, dropout=0) for _ in range(2))
    batcher, actions = Batcher.of(episodes), torch.from_numpy(episodes.actions)
    objective = Supervised(ours, TrainSettings(clip_norm=limit), episodes, episodes)
    update(objective, torch.optim.SGD(ours.parameters(), 1), *objective.batches(0, np.random.default_rng(0)))
    batch = batcher.batch(np.arange(3))
    torch.nn.functional.cross_entropy(stock(batch).logits, actions[batch.rows]).backward()
    torch.nn.utils.clip_grad_norm_(stock.parameters(), limit)
    torch.optim.SGD(stock.parameters(), 1).step()
    torch.testing.assert_close(ours.state_dict(), stock.state_dict())
