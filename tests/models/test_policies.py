import numpy as np
import pytest
import torch
from torch import nn

from inherited_learned.models import kernels
from inherited_learned.models.batch import Batcher
from inherited_learned.models.policies import build_policy
from inherited_learned.models.replay import replay
from tests.helpers import random_episodes


def policy(name="gru", hidden=16, dropout=0.0, features=5):
    return build_policy(name, features, 3, seed=0, hidden_size=hidden, dropout=dropout)


def stock_copy(model):
    d = model.hidden_size
    head = nn.Sequential(nn.Linear(d, d), nn.ReLU(), nn.Linear(d, 3))
    stock = nn.ModuleDict({"embed": nn.Linear(5, d), "core": nn.GRU(d, d), "head": head})
    stock.load_state_dict(model.state_dict())
    return stock.double()


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize(("hidden", "distinct", "gain"), [(1, 4, 1), (7, None, 1), (32, 4, 4), (128, None, 1)])
def test_outputs_and_gradients_match_the_stock_gru(hidden, distinct, gain, fused):
    rng = np.random.default_rng(hidden)
    episodes = random_episodes(rng, sorted([1, *rng.integers(1, 50, size=26)], reverse=True), distinct=distinct)
    model = policy(hidden=hidden)
    model.fused = fused
    for parameter in model.parameters():
        parameter.data *= gain
    stock = stock_copy(model)
    start, along, at_end = (torch.tensor(rng.normal(size=s)) for s in ((27, hidden), (episodes.steps, 3), (27, hidden)))

    batch, ours = Batcher.of(episodes).batch(np.arange(27)), start.float().requires_grad_()
    trace = model(batch, ours)
    ((trace.logits * along[batch.rows]).sum() + (trace.carry * at_end).sum()).backward()

    theirs = start.clone().requires_grad_()
    pieces = torch.tensor(episodes.observations).double().split(episodes.lengths.tolist())
    passes = [stock["core"](stock["embed"](piece).relu(), theirs[None, i]) for i, piece in enumerate(pieces)]
    states, final = (torch.cat(part) for part in zip(*passes, strict=True))
    ((stock["head"](states) * along).sum() + (final * at_end).sum()).backward()

    pairs = [(trace.states, states[batch.rows]), (trace.logits, stock["head"](states)[batch.rows])]
    pairs += [(trace.carry, final), (ours.grad, theirs.grad)]
    pairs += [(value.grad, stock.get_parameter(name).grad) for name, value in model.named_parameters()]
    for got, wanted in pairs:
        assert (got - wanted).abs().max() <= 1e-5 * wanted.abs().max() + 1e-7


def test_the_fused_head_uses_one_dropout_mask_in_both_directions():
    model, states = policy(dropout=0.5).train(), torch.randn(40, 16, requires_grad=True)
    model._logits(states).sum().backward()
    fused = [states.grad.clone(), model.head[0].weight.grad.clone()]
    mask = (states.grad != 0) * 2.0
    states.grad = None
    model.zero_grad()
    model.head(states * mask).sum().backward()
    torch.testing.assert_close(fused, [states.grad, model.head[0].weight.grad])
    assert 0.4 < (mask == 0).float().mean() < 0.6


def test_dropout_is_unbiased_and_independent():
    masks = np.empty((2, 400_000), dtype=np.float32)
    for seed, mask in enumerate(masks):
        kernels.dropout(np.ones_like(mask), 0.1, seed, mask)
    assert (masks == 0).mean() == pytest.approx(0.1, abs=0.002)
    assert masks.mean() == pytest.approx(1, abs=0.002)
    shifted = [masks[0], masks[1], np.roll(masks[0], 1), np.roll(masks[0], 128)]
    assert np.abs(np.corrcoef(shifted) - np.eye(4)).max() < 0.01


def test_a_second_backward_pass_is_refused():
    episodes = random_episodes(np.random.default_rng(0), [4])
    loss = policy()(Batcher.of(episodes).batch(np.arange(1))).logits.sum()
    loss.backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="one backward pass"):
        loss.backward()


def test_nans_are_not_hidden():
    model = policy()
    model.core.weight_hh_l0.data[0, 0] = np.nan
    assert np.isnan(replay(model, random_episodes(np.random.default_rng(0), [4])).probabilities).all()


@pytest.mark.parametrize("name", ["gru", "mlp"])
def test_stepping_equals_the_whole_pass_and_batching_changes_nothing(name):
    episodes, model = random_episodes(np.random.default_rng(0), [3, 9, 1, 9]), policy(name, dropout=0.5)
    whole = replay(model, episodes)
    np.testing.assert_allclose(replay(model, episodes, lesion=lambda states: states).states, whole.states, atol=1e-6)
    np.testing.assert_allclose(replay(model, episodes.select([1])).probabilities, whole.probabilities[3:12], atol=1e-6)
    forgetful = replay(model, episodes.chunked(1)).states
    assert np.allclose(forgetful, whole.states, atol=1e-6) == (name == "mlp")


def test_the_parameter_count_is_the_papers():
    assert sum(parameter.numel() for parameter in policy(hidden=64, features=12).parameters()) == 30_147


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_cuda_agrees_with_the_cpu():
    episodes, model = random_episodes(np.random.default_rng(0), [3, 9, 1]), policy()
    np.testing.assert_allclose(replay(model, episodes).states, replay(model.cuda(), episodes).states, atol=1e-3)
