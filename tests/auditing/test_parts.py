"""Heads, cell states, lower layers and maps: each is read, and edited, as a plain computation by hand has it."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import inherited_learned as il
from benchmarks.planted import built
from inherited_learned.networks.torch.capture.examination import examine
from inherited_learned.networks.torch.capture.replayer import replay_layers
from tests.auditing.cases import Attention, Looped, Stock

X = torch.randn(10, 5, 3, generator=torch.Generator().manual_seed(0))
IMAGES = torch.randint(256, (10, 5, 2, 12, 12), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)
KEEP = torch.tensor([0.0, 1, 0, 1, 1, 1])
EPISODES = il.Episodes.from_arrays(X)


def replayers(model, *layers, inputs=X, **options):
    episodes = il.Episodes.from_arrays(inputs, labels={"y": X[..., 0]})
    return examine(model.eval(), episodes, layers, **options)


def same(ours, theirs):
    np.testing.assert_allclose(ours, theirs.detach().flatten(0, 1).flatten(1), atol=2e-5)


def lstm_by_hand(model, edited=None):
    """The states of both layers by name, and the outputs."""
    weights, x, found = dict(model.rnn.named_parameters()), X, {}
    for depth in (0, 1):
        h = c = torch.zeros(10, 6)
        w, u, b, d = (weights[f"{name}_l{depth}"] for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"))
        steps = []
        for now in x.unbind(1):
            i, f, g, o = (now @ w.T + b + h @ u.T + d).chunk(4, dim=1)
            c = (f.sigmoid() * c + i.sigmoid() * g.tanh()) * (KEEP if edited == f"rnn:layer{depth}:cell" else 1)
            h = o.sigmoid() * c.tanh() * (KEEP if edited == f"rnn:layer{depth}" else 1)
            steps.append((h, c))
        x, cells = (torch.stack(each, 1) for each in zip(*steps, strict=True))
        found |= {f"rnn:layer{depth}": x, f"rnn:layer{depth}:cell": cells}
    return found, model.out(x)


@pytest.mark.parametrize("batch_first", [True, False])
def test_each_state_of_a_stacked_lstm(batch_first):
    model = built(lambda: Stock(nn.LSTM, batch_first=batch_first, num_layers=2), 0)
    intact = lstm_by_hand(model)[0]
    *each, top, top_cell = replayers(model, *intact, "rnn", "rnn:cell")
    wanted = [*intact.values(), intact["rnn:layer1"], intact["rnn:layer1:cell"]]
    for ours, theirs in zip(replay_layers([*each, top, top_cell], model), wanted, strict=True):
        same(ours, theirs)
    for replayer in each:
        states, outputs = lstm_by_hand(model, replayer.layer)
        played = replayer.trace(model, EPISODES, lambda states, _: states * KEEP.numpy())
        same(played.states, states[replayer.layer])
        same(played.outputs, outputs)
        assert replayer.propagates
    assert "number 0 of its 2 layers, the cell state" in each[1].describe(model)


def test_the_cell_state_of_an_lstm_cell_is_that_of_the_lstm():
    stock, looped = built(lambda: Stock(nn.LSTM), 0), Looped(nn.LSTMCell)
    looped.load_state_dict({name.removesuffix("_l0"): value for name, value in stock.state_dict().items()})
    ours, theirs = (
        replayers(m, "rnn:cell")[0].trace(m, EPISODES, lambda states, _: states * KEEP.numpy()) for m in (looped, stock)
    )
    np.testing.assert_allclose(np.hstack(ours), np.hstack(theirs), atol=1e-6)


def test_the_lower_layer_of_a_bidirectional_gru():
    model, lower = built(lambda: Stock(num_layers=2, bidirectional=True), 0), Stock(bidirectional=True)
    lower.load_state_dict(model.state_dict(), strict=False)
    played = replayers(model, "rnn:layer0")[0].trace(model, EPISODES)
    same(played.states, lower.states(X))
    same(played.outputs, model(X))


@pytest.mark.parametrize("layer", ["rnn", "rnn:layer0", "rnn:cell"])
def test_a_lesioned_copy_plays_one_step_a_call_as_the_replay_does(layer):
    model = built(lambda: Stock(nn.LSTM, num_layers=2), 0)
    (replayer,) = replayers(model, layer)
    lesioned, state, outputs = replayer.lesioned(model, lambda states, _: states * KEEP.numpy()), None, []
    for now in X[0].split(1):  # with no batch axis, and not through forward
        hidden, state = lesioned.rnn(now, state)
        outputs.append(lesioned.out(hidden))
    same(
        replayer.trace(model, EPISODES.select([0]), lambda states, _: states * KEEP.numpy()).outputs,
        torch.stack(outputs),
    )
    assert not torch.allclose(torch.cat(outputs), model(X)[0], atol=1e-3)


def test_a_head_of_pytorchs_attention():
    model = built(Attention, 0).eval()
    attention = model.rnn.self_attn
    projected = functional.linear(model.embed(X), attention.in_proj_weight, attention.in_proj_bias)
    query, key, value = (part.unflatten(2, (2, 3)).transpose(1, 2) for part in projected.chunk(3, dim=2))
    heads = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
    both = replayers(model, "rnn.self_attn:head0", "rnn:head1")
    for number, states in enumerate(replay_layers(both, model)):
        same(states, heads[:, number])
    silenced = both[1].trace(model, EPISODES, lambda states, _: 0 * states).outputs
    attention.out_proj.weight.data[:, 3:] = 0
    same(silenced, model(X))


def test_a_stack_of_encoder_layers_with_a_padding_mask():
    layer = nn.TransformerEncoderLayer(6, 2, 8, batch_first=True)
    model = built(lambda: nn.ModuleDict({"embed": nn.Linear(3, 6), "stack": nn.TransformerEncoder(layer, 2)}), 0)

    def forward(model, x):
        return model.stack(model.embed(x), src_key_padding_mask=(x == 0).all(dim=2))

    first, hidden = replay_layers(
        replayers(model, "stack.layers.0", "stack.layers.0.linear2:input", forward=forward), model
    )
    same(first, model.stack.layers[0](model.embed(X)))
    assert hidden.shape == (50, 8) and hidden.min() == 0


class Seeing(nn.Module):
    def __init__(self, channels=4):
        super().__init__()
        self.conv, self.out = nn.Conv2d(2, channels, 3, padding=1), nn.Linear(channels, 2)

    def forward(self, x):
        return self.out(self.conv(x / 255).mean(dim=(2, 3)))


def test_a_map_is_read_whole_or_pooled_and_a_lesion_moves_its_patches():
    model = built(Seeing, 0)
    maps = model.conv(IMAGES.flatten(0, 1) / 255)
    each = replayers(model, "conv", "conv:pool3", "conv:pool1", inputs=IMAGES)
    wanted = maps, functional.avg_pool2d(maps, 4), maps.mean(dim=(2, 3))
    for ours, theirs in zip(replay_layers(each, model), wanted, strict=True):
        same(ours, theirs[None])
    lesioned = each[2].lesioned(model, lambda states, _: 0 * states)
    torch.testing.assert_close(lesioned.conv(IMAGES[0, :1] / 255), (maps - maps.mean(dim=(2, 3), keepdim=True))[:1])
    (wide,) = replayers(Seeing(64), "conv", inputs=IMAGES)
    assert wide.width == 1024 and "grid of 4 × 4" in wide.notes[0]


@pytest.mark.parametrize("channels", [4, 5])  # 5 is also the number of steps
def test_a_convolution_over_time(channels):
    model = built(lambda: nn.Sequential(nn.ZeroPad1d((2, 0)), nn.Conv1d(3, channels, 3), nn.Conv1d(channels, 2, 1)), 0)
    (replayer,) = replayers(model, "1", forward=lambda model, x: model(x.mT))
    played, maps = replayer.trace(model, EPISODES, lambda states, _: states * KEEP.numpy()[:channels]), model[:2](X.mT)
    same(played.states, maps.mT * KEEP[:channels])
    same(played.outputs, model[2](maps * KEEP[:channels, None]).mT)


def test_one_replay_serves_all_layers_and_stops_after_the_last():
    model, calls = built(Stock, 0), []
    each = replayers(model, "rnn:input", "rnn")
    model.rnn.register_forward_pre_hook(lambda *_: calls.append("rnn"))
    model.out.register_forward_pre_hook(lambda *_: calls.append("out"))
    same(replay_layers(each, model)[0], X)
    assert calls == ["rnn"]


def test_a_model_that_plays_needs_no_outputs_for_its_lesions():
    model = built(Stock, 0).rnn
    (recorded,), (played,) = replayers(model, None), replayers(model, None, played=True)
    assert not recorded.can_lesion and played.can_lesion and played.propagates and not played.notes


@pytest.mark.parametrize(
    ("make", "layer", "message"),
    [
        (Stock, "rn", r"no layer 'rn'.*'rnn' \(GRU\) \(batch, time, 6\), 'out' \(Linear\) \(batch, time, 2\)"),
        (Stock, "rnn:cell", "not a one-way nn.LSTM"),
        (Stock, "rnn:layer1", "has 1 layers"),
        (Stock, "rnn:top", "no part 'top'"),
        (Stock, "rnn:head0", "heads of layer .* cannot be found"),
        (Stock, "rnn:pool2", "cannot reduce"),
        (Attention, "rnn:head2", "from head0 to head1"),
        (lambda: nn.Linear(3, 5000), "", "5,000 units.*':sample1024'"),
    ],
)
def test_a_layer_that_cannot_be_read_is_refused_with_a_fix(make, layer, message):
    with pytest.raises(il.InputError, match=message):
        replayers(make(), layer)
