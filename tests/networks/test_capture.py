"""The captured states are each episode's own, what is ambiguous is settled or asked, and an edit knows its steps."""

import dataclasses
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import inherited_learned as il
from benchmarks.planted import VERDICT_ONLY, built
from inherited_learned.networks.torch.capture.batches import Batching
from inherited_learned.networks.torch.capture.examination import examine
from inherited_learned.networks.torch.capture.replayer import replay_layers
from tests.auditing.cases import Leaky, Looped, Stock, sequences

RAGGED, EQUAL = sequences((7, 5, 7, 2, 6, 1) * 7), sequences((6,) * 40)
IMAGES = torch.randn(12, 4, 4, 4, generator=torch.Generator().manual_seed(0))
Result = dataclasses.make_dataclass("Result", ["extra", "states"], frozen=True)


class Net(nn.Module):
    """`function(self, ...)` is its forward, and `probe` marks a place in that."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function, self.probe = function, nn.Identity()
        self.lift, self.rnn, self.out = nn.Linear(3, 6), nn.GRU(6, 6, batch_first=True), nn.Linear(6, 2)
        for name, part in parts.items():
            self.add_module(name, part())

    def forward(self, *given):
        return self.function(self, *given)


def net(function, **parts):
    return built(partial(Net, function, **parts), 0).eval()


def alone(function, episodes):
    inputs = torch.tensor(episodes.observations).split(list(episodes.lengths))
    with torch.no_grad():
        return torch.cat([function(x[None])[0] for x in inputs]).numpy()


def states_of(model, episodes, layer):
    return replay_layers(examine(model, episodes, [layer]), model)[0]


def lengths_of(x):
    return (x != 0).any(dim=2).sum(dim=1)


def shuffling(net, x, noise=0.0):
    """Sorts by length, and takes episodes of one length in the reverse order."""
    order = len(x) - 1 - lengths_of(x).flip(0).argsort(descending=True, stable=True)
    states = net.rnn(net.lift(x[order]))[0]
    return net.out(net.probe(states + noise * torch.randn_like(states))[order.argsort()])


def packing(net, x):
    packed = pack_padded_sequence(net.lift(x), lengths_of(x), batch_first=True, enforce_sorted=False)
    return net.out(pad_packed_sequence(net.rnn(packed)[0], batch_first=True)[0])


def by_length(net, x, noise=0.0):
    return net.out(net.probe(net.lift(x) * (1 + (x.shape[1] > 5)) + noise * torch.randn(*x.shape[:2], 6)))


def twice(net, x):
    return net.out(net.rnn(net.rnn(net.lift(x))[0])[0])


def two_calls_a_step(net, x):
    return torch.stack([net.out(net.probe(net.probe(net.lift(now)).tanh())) for now in x.unbind(1)], dim=1)


def with_axes(*order):
    def function(net, x):
        states = net.lift(x).unflatten(2, (2, 3))
        return net.out(net.probe(states.permute(order)).permute(*np.argsort(order)).flatten(2))

    return function


def flat_by_time(net, x):
    return net.out(net.probe(net.lift(x).transpose(0, 1).flatten(0, 1)))


LAYOUTS = {
    "batch first": (Stock, "rnn"),
    "time first": (partial(Stock, nn.LSTM, batch_first=False), "rnn"),
    "inner": (partial(Stock, nn.LSTM, num_layers=2), "rnn:layer0:cell"),
    "bidirectional": (partial(Stock, bidirectional=True), "rnn"),
    "cell": (partial(Looped, nn.LSTMCell), "rnn"),
    "input": (Stock, "out:input"),
    "sampled": (Stock, "rnn:sample4"),
    "channels": (partial(Net, with_axes(0, 2, 1, 3)), "probe"),
    "tokens first": (partial(Net, with_axes(2, 1, 0, 3)), "probe:mean"),
    "flat": (partial(Net, lambda net, x: net.out(net.probe(net.lift(x.flatten(0, 1))))), "probe"),
    "flat by time": (partial(Net, flat_by_time), "probe"),
    "packed": (partial(Net, packing), "rnn"),
    "sorted": (partial(Net, shuffling), "rnn"),
    "backwards": (partial(Net, lambda net, x: net.out(net.rnn(net.lift(x).flip(1))[0].flip(1))), "rnn"),
    "second call": (partial(Net, twice), "rnn:call1"),
    "second call of a step": (partial(Net, two_calls_a_step), "probe:call1"),
    "dataclass": (partial(Net, lambda net, x: net.out(net.probe(Result(None, net.lift(x))).states)), "probe"),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_an_edit_gets_each_step_once_under_its_own_number(name):
    make, layer = LAYOUTS[name]
    model, some, given = built(make, 0).eval(), RAGGED.select(np.arange(30)[::-1]), []
    (replayer,) = examine(model, RAGGED, [layer])

    def numbered(states, rows):
        given.extend(rows)
        return np.broadcast_to(rows[:, None], states.shape)

    written = replayer.trace(model, some, numbered).states
    np.testing.assert_allclose(written.T, np.tile(np.arange(some.steps), (replayer.width, 1)), atol=1e-3)
    assert sorted(given) == list(range(some.steps)) and replayer.can_lesion

    # An edit of one step changes the output at that step, and in no other episode.
    intact, row = replayer.trace(model, some), some.offsets[3] + 2
    pushed = replayer.trace(model, some, lambda states, rows: states + (rows == row)[:, None])
    changed = np.abs(pushed.outputs - intact.outputs).max(axis=1) > 1e-5
    assert changed[row] and set(some.episode_index[changed]) == {3}
    np.testing.assert_allclose(intact.outputs, alone(lambda x: model(x).reshape(1, -1, 2), some), atol=1e-5)
    np.testing.assert_allclose(replay_layers([replayer], model, some)[0], intact.states, atol=1e-6)


def test_in_closed_loop_an_edit_gets_arrays_and_rows_of_minus_one():
    model, given = net(twice), []
    (replayer,) = examine(model, RAGGED, ["rnn:call0"])
    lesioned = replayer.lesioned(model, lambda states, rows: given.append((states.shape, *rows)) or 0 * states)
    with torch.no_grad():
        for _ in range(2):
            torch.testing.assert_close(lesioned(torch.ones(2, 1, 3)), model.out(model.rnn(torch.zeros(2, 1, 6))[0]))
    assert given == [((2, 6), -1, -1)] * 2


@pytest.mark.parametrize(("noise", "episodes"), [(0, RAGGED), (0, EQUAL), (0.01, RAGGED), (3, RAGGED), (3, EQUAL)])
def test_batches_are_given_up_only_where_they_change_the_states_however_loud_the_noise(noise, episodes):
    def batching(model, layer):
        return examine(model, episodes, [layer])[0].batching

    fastest = Batching.PADDED if episodes is RAGGED else Batching.EQUAL
    assert batching(built(partial(Looped, Leaky, noise=noise), 0), "rnn") is fastest
    assert batching(net(partial(shuffling, noise=noise)), "probe") is Batching.ALONE
    if noise < 1:
        assert batching(net(partial(by_length, noise=noise)), "probe") is Batching.EQUAL


def test_an_audit_of_a_model_that_sorts_its_batch_finds_what_it_holds():
    make = partial(Net, shuffling)
    report = il.audit(net(shuffling), EQUAL, layer="rnn:input", untrained=make, **VERDICT_ONLY | {"twins": 2})
    assert report.findings["y"].rungs["trained"].score.value > 0.95
    assert any("run alone" in note for note in report.notes)


def test_rounding_that_a_chaotic_network_amplifies_is_not_a_fault():
    model = built(lambda: nn.RNN(3, 64, batch_first=True), 0)
    model.weight_hh_l0.data *= 8
    assert examine(model, sequences((90, 80) * 5), [""])[0].batching is Batching.PADDED


def test_a_model_that_takes_one_length_or_no_batch_of_one_keeps_its_batches():
    for function in (lambda net, x: net.lift(x + torch.ones(7, 3)), lambda net, x: net.lift(x).squeeze()[:, :, :2]):
        assert examine(net(function), sequences((7, 5, 2) * 3), ["lift"])[0].batching is Batching.PADDED


def test_checking_costs_less_than_one_replay_when_an_episode_is_very_long():
    model, steps = built(Stock, 0), []
    model.register_forward_pre_hook(lambda _, given: steps.append(given[0].shape[1]))
    examine(model, sequences((20_000, *[8] * 20)), ["rnn"])
    assert sum(steps) < 20_000 / 4


def repeated(net, x):
    x = net.lift(x)
    for _ in range(6):
        x = net.probe(x).tanh()
    return net.out(x)


@pytest.mark.parametrize("one_length", [False, True])
def test_a_block_that_is_repeated_as_often_as_there_are_steps_must_be_declared(one_length):
    model = net(lambda net, x: repeated(net, x + torch.zeros(6, 3) if one_length else x))
    with pytest.raises(il.InputError, match="probe:call0"):
        states_of(model, EQUAL, "probe")
    wanted = alone(lambda x: model.lift(x).tanh().tanh(), EQUAL)
    np.testing.assert_allclose(states_of(model, EQUAL, "probe:call2"), wanted, atol=1e-6)
    with pytest.raises(il.InputError, match="numbered from call0"):
        states_of(model, EQUAL, "probe:call6")


def test_with_one_length_and_as_many_units_time_is_found_by_its_effect_or_declared():
    def mixing(net, x):
        return net.probe(net.mix((net.lift(x) + torch.zeros(6, 6)).mT).tanh())

    def cell(net, x):
        return torch.stack([net.probe(net.lift(x[:, step])) for step in range(6)], dim=1)

    for model in (net(lambda net, x: net.probe((net.lift(x) + torch.zeros(6, 6)).mT)), net(cell)):
        np.testing.assert_allclose(states_of(model, EQUAL, "probe"), alone(model.lift, EQUAL), atol=1e-6)
    model = net(mixing, mix=lambda: nn.Linear(6, 6))
    with pytest.raises(il.InputError, match=r"probe:time1.*probe:time2"):
        states_of(model, EQUAL, "probe")
    np.testing.assert_allclose(states_of(model, EQUAL, "probe:time2"), alone(lambda x: model(x).mT, EQUAL), atol=1e-6)


class Circuit(nn.Module):
    """Its step returns `shown(self, state)` and then the state."""

    def __init__(self, shown):
        super().__init__()
        self.shown, self.cell, self.out = shown, nn.RNNCell(3, 6), nn.Linear(6, 2)

    def step(self, x, state):
        state = self.cell(x, state)
        return self.shown(self, state), state

    def forward(self, x):
        state, outputs = None, []
        for now in x.unbind(1):
            output, state = self.step(now, state)
            outputs.append(output[:, :2])
        return torch.stack(outputs, dim=1)


@pytest.mark.parametrize(
    ("shown", "result", "can_lesion"),
    [
        (lambda net, state: state[:, :2], 1, True),
        (lambda net, state: net.out(state), 1, False),  # a lesion would miss this step's read-out
        (lambda net, state: state.relu(), 0, True),
        (lambda net, state: state, 0, True),
    ],
)
def test_of_a_cells_results_the_state_is_read_and_not_a_read_out(shown, result, can_lesion):
    model = built(partial(Circuit, shown), 0)
    replayer, inner, first = examine(model, RAGGED, ["step", "cell", "step:result0"])
    ours, state, shown = replay_layers([replayer, inner, first], model)
    np.testing.assert_array_equal(ours, state if result else shown)
    assert replayer.can_lesion == can_lesion and ("step:result0" in " ".join(replayer.notes)) == bool(result)


def test_a_first_result_that_is_narrower_than_another_must_be_declared():
    model = net(lambda net, x: net.probe((net.out(net.lift(x)), net.lift(x)))[0])
    with pytest.raises(il.InputError, match=r"probe:result0.*probe:result1"):
        states_of(model, RAGGED, "probe")
    np.testing.assert_allclose(states_of(model, RAGGED, "probe:result1"), alone(model.lift, RAGGED), atol=1e-6)
    widest_first = net(lambda net, x: net.probe((net.lift(x), net.out(net.lift(x))))[1])
    np.testing.assert_allclose(states_of(widest_first, RAGGED, "probe"), alone(model.lift, RAGGED), atol=1e-6)


@pytest.mark.parametrize(
    ("function", "layer", "space"),
    [
        (lambda net, x: net.probe(net.conv(x.view(-1, 4, 4, 4)).relu()), "probe:pool1", (2, 3)),
        (lambda net, x: net.probe(net.conv(x).permute(0, 2, 3, 1).relu()), "probe:pool1", (1, 2)),
        (lambda net, x: net.probe(net.mix(x).permute(0, 3, 1, 2)), "probe:pool1", (2, 3)),
        (lambda net, x: net.probe(net.mix(x + torch.zeros(4, 4, 4))), "probe:pool1:channelslast", (1, 2)),
    ],
)
def test_a_map_is_pooled_over_space_though_all_its_axes_have_one_size(function, layer, space):
    model = net(function, conv=lambda: nn.Conv2d(4, 4, 1), mix=lambda: nn.Linear(4, 4))
    episodes = il.Episodes.from_samples(IMAGES)
    np.testing.assert_allclose(states_of(model, episodes, layer), model(IMAGES).mean(dim=space).detach(), atol=1e-6)
    if "channels" in layer:
        with pytest.raises(il.InputError, match="channelslast"):
            states_of(model, episodes, "probe:pool1")


def test_a_half_precision_models_copy_in_float32_gets_unrounded_inputs():
    model = built(lambda: nn.Sequential(nn.Linear(3, 6)), 0).bfloat16()
    (replayer,) = examine(model, RAGGED, ["0"])
    np.testing.assert_allclose(replayer.trace(model.float(), RAGGED).states, alone(model, RAGGED), atol=1e-6)
