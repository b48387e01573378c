import numpy as np
import pytest
import torch
from torch import nn

from inherited_learned.components.catalog import builtin_targets
from inherited_learned.kernels import arithmetic as kernels
from inherited_learned.models.batch import Batcher, single_step
from inherited_learned.models.policies import build_model
from inherited_learned.models.replay import replay
from tests.helpers import random_episodes

POLICIES = sorted(builtin_targets("architecture").keys() - {"banino", "distance_rnn", "disrnn", "rate"})


def policy(name="gru", hidden=16, dropout=0.0, features=5):
    return build_model(name, features, 3, seed=0, hidden_size=hidden, dropout=dropout)


def plain_core(name, core, inputs, start):
    """One sequence's states and last carry, by the stock module or by Feng et al.'s parallel scan in log space."""
    if name == "gru":
        return core(inputs, start[None])
    if name == "lstm":
        states, final = core(inputs, start[None].chunk(2, dim=1))
        return states, torch.cat(final, dim=1)
    gate, drive = core(inputs).chunk(2, dim=1)
    log_target = torch.where(drive >= 0, (drive.relu() + 0.5).log(), nn.functional.logsigmoid(drive))
    log_kept = nn.functional.logsigmoid(-gate).cumsum(dim=0)
    written = (nn.functional.logsigmoid(gate) + log_target - log_kept).logcumsumexp(dim=0)
    states = (log_kept + written).exp() + log_kept.exp() * start
    return states, states[-1:]


def stock_copy(name, model):
    d = model.hidden_size
    head = nn.Sequential(nn.Linear(d, d), nn.ReLU(), nn.Linear(d, 3))
    core = nn.Linear(d, 2 * d) if name == "mingru" else {"gru": nn.GRU, "lstm": nn.LSTM}[name](d, d)
    stock = nn.ModuleDict({"embed": nn.Linear(5, d), "core": core, "head": head})
    stock.load_state_dict(model.state_dict())
    return stock.double()


@pytest.mark.parametrize("name", ["gru", "lstm", "mingru"])
@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize(("hidden", "distinct", "gain"), [(1, 4, 1), (7, None, 1), (32, 4, 4), (128, None, 1)])
def test_outputs_and_gradients_match_a_plain_version(hidden, distinct, gain, fused, name):
    rng = np.random.default_rng(hidden)
    episodes = random_episodes(rng, sorted([1, *rng.integers(1, 50, size=26)], reverse=True), distinct=distinct)
    model = policy(name, hidden)
    model.fused = fused
    for parameter in model.parameters():
        parameter.data *= gain
    stock = stock_copy(name, model)
    carried = model.initial_carry(27).shape
    start, along, at_end = (torch.tensor(rng.normal(size=s)) for s in (carried, (episodes.steps, 3), carried))

    batch, ours = Batcher.of(episodes).batch(np.arange(27)), start.float().requires_grad_()
    trace = model(batch, ours)
    ((trace.logits * along[batch.rows]).sum() + (trace.carry * at_end).sum()).backward()

    theirs = start.clone().requires_grad_()
    pieces = torch.tensor(episodes.observations).double().split(episodes.lengths.tolist())
    passes = [
        plain_core(name, stock["core"], stock["embed"](piece).relu(), theirs[i]) for i, piece in enumerate(pieces)
    ]
    states, final = (torch.cat(part) for part in zip(*passes, strict=True))
    ((stock["head"](states) * along).sum() + (final * at_end).sum()).backward()

    pairs = [(trace.states, states[batch.rows]), (trace.logits, stock["head"](states)[batch.rows])]
    pairs += [(trace.carry, final), (ours.grad, theirs.grad)]
    pairs += [(value.grad, stock.get_parameter(name).grad) for name, value in model.named_parameters()]
    for got, wanted in pairs:
        assert (got - wanted).abs().max() <= 1e-5 * wanted.abs().max() + 1e-7


def test_the_fused_head_uses_one_dropout_mask_in_both_directions():
    model, states = policy(dropout=0.5).train(), torch.randn(40, 16, requires_grad=True)
    model.read_out(states).sum().backward()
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


def stepped(model, observations, lesion=None):
    carry, traces = None, []
    for row in torch.from_numpy(observations):
        traces.append(model.step(single_step(row[None]), carry, lesion))
        carry = traces[-1].carry
    return torch.cat([trace.states for trace in traces]).detach().numpy(), carry


@pytest.mark.parametrize("name", POLICIES)
def test_stepping_equals_the_whole_pass_and_batching_changes_nothing(name):
    episodes, model = random_episodes(np.random.default_rng(0), [3, 70, 1, 9, 60]), policy(name, dropout=0.5).eval()
    whole = replay(model, episodes)
    np.testing.assert_allclose(stepped(model, episodes.observations[3:73])[0], whole.states[3:73], atol=1e-5)
    np.testing.assert_allclose(
        replay(model, episodes, edit=lambda states, rows: states).states, whole.states, atol=1e-5
    )
    for episode in range(5):  # alone there is nothing to be padded to
        alone, rows = replay(model, episodes.select([episode])), episodes.rows_of(np.array([episode]))
        np.testing.assert_allclose(alone.probabilities, whole.probabilities[rows], atol=1e-6)
    forgetful = replay(model, episodes.chunked(1)).states
    assert np.allclose(forgetful, whole.states, atol=1e-5) == (name == "mlp")


@pytest.mark.parametrize("name", POLICIES)
def test_no_output_depends_on_the_future_or_on_another_episode(name):
    episodes, model = random_episodes(np.random.default_rng(1), [80, 75, 5]), policy(name)
    before, changed = replay(model, episodes).states, np.zeros(160, dtype=bool)
    changed[66:80] = True
    episodes.observations[66] += 5
    moved = np.abs(replay(model, episodes).states - before).max(axis=1) > 1e-6
    assert moved[66]
    assert moved[67] == (name != "mlp")
    assert not moved[~changed].any()


@pytest.mark.parametrize("name", POLICIES)
def test_a_lesion_is_carried_on_where_the_policy_says_so(name):
    episodes, model = random_episodes(np.random.default_rng(2), [12]), policy(name).eval()

    def lesion(states):
        return states - states.mean(dim=1, keepdim=True) + 1

    lesioned, read_out_only = (
        replay(model, episodes, edit=lambda states, rows: lesion(torch.from_numpy(states)).numpy()).states,
        lesion(torch.from_numpy(replay(model, episodes).states)),
    )
    np.testing.assert_allclose(lesioned, stepped(model, episodes.observations, lesion)[0], atol=1e-5)
    assert np.allclose(lesioned, read_out_only, atol=1e-5) != model.propagates


def test_a_lesion_of_the_lstm_leaves_its_cell():
    model, observations = policy("lstm"), np.ones((1, 5), dtype=np.float32)
    intact, lesioned = (stepped(model, observations, lesion)[1] for lesion in (None, torch.zeros_like))
    assert torch.equal(lesioned, torch.cat([torch.zeros(1, 16), intact[:, 16:]], dim=1))


def test_the_parameter_counts_are_the_papers():
    counts = {name: sum(p.numel() for p in policy(name, 64, features=12).parameters()) for name in POLICIES}
    assert [counts[name] for name in ("gru", "lstm", "mingru")] == [30_147, 38_467, 13_507]
    assert counts["gtrxl"] == pytest.approx(172_000, rel=0.05)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("name", POLICIES)
def test_cuda_agrees_with_the_cpu(name):
    episodes, model = random_episodes(np.random.default_rng(0), [3, 9, 1]), policy(name)
    np.testing.assert_allclose(replay(model, episodes).states, replay(model.cuda(), episodes).states, atol=1e-3)


@pytest.mark.parametrize("name", POLICIES)
def test_an_edit_is_told_the_step_of_each_state(name):
    episodes = random_episodes(np.random.default_rng(2), [3, 7, 5])
    edited = replay(policy(name), episodes, edit=lambda states, rows: 0 * states + rows[:, None]).states
    assert edited[:, 0].tolist() == list(range(15))
