import numpy as np
import pytest
import torch

from inherited_learned.models.batch import Batcher, single_step
from inherited_learned.models.gtrxl import Buckets
from inherited_learned.models.policies import build_model
from tests.helpers import random_episodes

WIDTH, HEADS = 8, 2


def random_model(memory):
    model = build_model("gtrxl", 5, 3, seed=0, hidden_size=WIDTH, dropout=0, heads=HEADS, memory=memory).double()
    generator = torch.Generator().manual_seed(0)
    for parameter in model.parameters():
        parameter.data.normal_(std=0.5, generator=generator)
    return model


def plain_gate(gate, x, y):
    (w_r, w_z, w_g), (u_r, u_z) = gate.from_output.weight.chunk(3), gate.from_stream.weight.chunk(2)
    r, z = torch.sigmoid(w_r @ y + u_r @ x), torch.sigmoid(w_z @ y + u_z @ x - gate.bias)
    return (1 - z) * x + z * torch.tanh(w_g @ y + gate.from_reset.weight @ (r * x))


def plain_gtrxl(model, observations, memory):
    """The equations of Dai et al. and Parisotto et al., one query at a time."""
    stream, rates = model.embed(observations).relu(), 10_000 ** (-torch.arange(0, WIDTH, 2).double() / WIDTH)
    for layer in model.core.layers:
        attention, outputs = layer.attention, []
        q, k, v = (
            part.view(len(stream), HEADS, -1) for part in attention.project(layer.attention_norm(stream)).chunk(3, 1)
        )
        for i, x in enumerate(stream):
            seen = torch.arange(max(i - memory, 0), i + 1)
            angles = (i - seen)[:, None] * rates
            r = attention.position(torch.cat([angles.sin(), angles.cos()], dim=1)).view(len(seen), HEADS, -1)
            scores = (q[i] + attention.content_bias[:, 0]) * k[seen] + (q[i] + attention.position_bias[:, 0]) * r
            weights = (scores.sum(dim=2, keepdim=True) / (WIDTH / HEADS) ** 0.5).softmax(dim=0)
            y = plain_gate(layer.attention_gate, x, attention.out((weights * v[seen]).sum(dim=0).flatten()).relu())
            outputs.append(plain_gate(layer.feed_gate, y, layer.feed(y).relu()))
        stream = torch.stack(outputs)
    return stream


def batcher_of(episodes):
    single = Batcher.of(episodes)
    return Batcher(episodes, single.table.double(), single.codes)


@pytest.mark.parametrize(("memory", "distinct"), [(200, 4), (5, None), (1, 4)])
def test_outputs_and_gradients_match_the_equations(memory, distinct):
    episodes, model = (
        random_episodes(np.random.default_rng(0), [1, 70, 7, 66, 20], distinct=distinct),
        random_model(memory),
    )
    pieces = torch.from_numpy(episodes.observations).double().split(episodes.lengths.tolist())
    batch = batcher_of(episodes).batch(np.arange(5))
    ours, plain = model(batch).states, torch.cat([plain_gtrxl(model, piece, memory) for piece in pieces])[batch.rows]
    torch.testing.assert_close(ours, plain)
    along = torch.from_numpy(np.random.default_rng(1).normal(size=ours.shape))
    used = [*model.embed.parameters(), *model.core.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(states, used, along) for states in (ours, plain)))


@pytest.mark.parametrize("memory", [3, 9, 200])
@pytest.mark.parametrize("chunk", [1, 7])
def test_memory_carries_a_sequence_across_chunks(memory, chunk):
    episodes, model = random_episodes(np.random.default_rng(0), [22, 8, 30, 14]), random_model(memory)
    batcher, carry, parts = batcher_of(episodes), None, []
    for start in range(0, 30, chunk):
        states, _, carry = model(batcher.batch(np.arange(4), start, start + chunk), carry)
        parts.append(states)
    torch.testing.assert_close(torch.cat(parts), model(batcher.batch(np.arange(4))).states)
    assert carry.shape == (1, 2, min(memory, 30), WIDTH)
    assert model.step(single_step(batcher.table[:1]), carry).carry.shape[2] == min(memory, 31)


def test_attention_pads_little():
    lengths = np.random.default_rng(0).exponential(90, size=64).clip(1, 200).astype(int)
    buckets = Buckets.of((lengths > np.arange(200)[:, None]).sum(axis=1), torch.device("cpu"))
    assert len(buckets.source) < 1.15 * lengths.sum() < 0.6 * 64 * 200
    assert torch.equal(buckets.source[buckets.place], torch.arange(lengths.sum()))


@pytest.mark.parametrize(("width", "heads", "distinct"), [(64, 4, 4), (32, 8, None), (96, 2, None)])
def test_the_kernels_match_plain_pytorch(width, heads, distinct, monkeypatch):
    episodes = random_episodes(np.random.default_rng(0), [1, 70, 7, 64, 33, 201, 32], distinct=distinct)
    ours, plain = (build_model("gtrxl", 5, 3, seed=0, hidden_size=width, dropout=0, heads=heads) for _ in range(2))
    for parameter in ours.parameters():
        parameter.data += 0.1 * torch.randn(parameter.shape, generator=torch.Generator().manual_seed(0))
    plain.double().load_state_dict(ours.state_dict())
    along = torch.from_numpy(np.random.default_rng(1).normal(size=(episodes.steps, 3)))

    def found(model, batcher):
        trace = model(batcher.batch(np.arange(7)))
        return *trace, *torch.autograd.grad((trace.logits * along).sum(), list(model.parameters()))

    expected = found(plain, batcher_of(episodes))
    monkeypatch.delattr(Buckets, "of")  # which only the plain path needs
    for got, wanted in zip(found(ours, Batcher.of(episodes)), expected, strict=True):
        assert (got - wanted).abs().max() <= 3e-5 * wanted.abs().max()
