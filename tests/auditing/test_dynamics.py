from itertools import product

import numpy as np
import pytest
import torch
from scipy.optimize import brentq
from scipy.stats import ortho_group
from torch import nn

import inherited_learned as il
from benchmarks import flip_flop
from inherited_learned import statistics as builtin
from inherited_learned.analysis.descent import jacobians
from inherited_learned.dynamics.search import lacks_zero
from inherited_learned.models.batch import single_step
from inherited_learned.models.policies import build_model

ROOT = brentq(lambda h: np.tanh(2 * h) - h, 0.5, 1.5)


def noise(features=3, count=24, scale=1.0):
    rng = np.random.default_rng(0)
    return il.Episodes.from_arrays([scale * rng.normal(size=(n, features)) for n in rng.integers(4, 12, count)])


class Loop(nn.Module):
    """A user's own cell, which takes its state first."""

    def __init__(self, update, units=3):
        super().__init__()
        self.update, self.units = update, units

    def cell(self, h, x):
        return self.update(h, x)

    def forward(self, x):
        states = [torch.zeros(len(x), self.units)]
        for step in x.unbind(1):
            states.append(self.cell(states[-1], step))
        return torch.stack(states[1:], 1)


def search(update, units=3, scale=1.0, **options):
    return il.fixed_points(Loop(update, units), noise(units, scale=scale), layer="cell", **options)


def doubling(units=3):
    rnn = nn.RNN(units, units, bias=False)
    rnn.load_state_dict({"weight_ih_l0": torch.eye(units), "weight_hh_l0": 2 * torch.eye(units)})
    return rnn


@pytest.mark.parametrize("scale", [1, 0.01, 0])
def test_all_27_points_with_their_stability(scale):
    found = il.fixed_points(doubling(), noise(scale=scale))
    assert sorted(map(tuple, (found.points / ROOT).round(9) + 0)) == list(product([-1, 0, 1], repeat=3))
    zeros = np.abs(found.points) < 0.1
    assert np.array_equal(found.unstable, zeros.sum(axis=1)) and found.stable.sum() == 8 and not found.lines
    assert found.eigenvalues == pytest.approx(-np.sort(-np.where(zeros, 2, 0.166372)), abs=1e-6)
    assert found.time_constants[0] == pytest.approx(-1 / np.log(0.166372), rel=1e-5)
    assert "27 isolated fixed points: 8 stable, 12 with 1 unstable direction, 6 with 2" in str(found)


@pytest.mark.parametrize("scale", [1e-6, 1e4])
def test_the_scale_of_the_states_does_not_matter(scale):
    assert len(search(lambda h, x: scale * torch.tanh((2 * h + x) / scale), scale=scale).points) == 27


def test_the_input_moves_the_points():
    found = il.fixed_points(doubling(), noise(), input=[3, 0, -3])
    assert found.unstable.tolist() == [0, 0, 1] and (found.points[:, 0] > 0.99).all()


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.RNN(3, 5, nonlinearity="relu"),
        lambda: nn.GRU(3, 3, num_layers=2, batch_first=True),
        lambda: nn.LSTM(3, 5, num_layers=2),
        lambda: nn.LSTM(3, 5, proj_size=2).double(),
    ],
)
def test_a_contracting_network_has_one_point_where_it_settles_and_is_left_alone(make):
    torch.manual_seed(0)
    model = make()
    before, generator = {name: each.clone() for name, each in model.state_dict().items()}, torch.get_rng_state()
    found = il.fixed_points(model, noise(), input=0.5, starts=16)
    assert model.training and all(each.requires_grad and each.grad is None for each in model.parameters())
    assert all(torch.equal(each, before[name]) for name, each in model.state_dict().items())
    assert torch.equal(generator, torch.get_rng_state())
    state = model.double()(torch.full((300, 3), 0.5).double())[1]
    parts = state if isinstance(state, tuple) else (state,)
    flat = torch.cat([part.ravel() for part in parts]).detach()

    def step(h):
        given = [each.view_as(part) for each, part in zip(h.split([p.numel() for p in parts]), parts, strict=True)]
        after = model(torch.full((1, 3), 0.5).double(), tuple(given) if len(given) > 1 else given[0])[1]
        return torch.cat([each.ravel() for each in after])

    assert found.stable.tolist() == [True] and found.points[0] == pytest.approx(flat.numpy(), abs=1e-8)
    moduli = np.sort(np.abs(np.linalg.eigvals(torch.autograd.functional.jacobian(step, flat))))[::-1]
    assert np.abs(found.eigenvalues[0]) == pytest.approx(moduli, abs=1e-6)


def test_jacobians_for_few_states_and_for_many():
    weights = torch.randn(7, 7, generator=torch.Generator().manual_seed(0))
    for count in (1, 300, 2000):
        states = torch.linspace(-1, 1, 7 * count).view(count, 7)
        expected = (1 - torch.tanh(states @ weights.T) ** 2)[..., None] * weights
        assert torch.allclose(jacobians(lambda h: torch.tanh(h @ weights.T), states), expected, atol=1e-5)


def linear(*rates):
    rotation = torch.tensor(ortho_group.rvs(len(rates), random_state=0))
    weights = rotation @ torch.tensor(rates, dtype=torch.float64).diag() @ rotation.T
    return lambda h, x: h @ weights.to(h) + x


def ring(h, x):
    moved = h + x
    return moved * (0.5 + 0.5 / moved.norm(dim=1, keepdim=True))


@pytest.mark.parametrize(
    ("update", "units", "options", "points", "lines"),
    [
        (linear(1, 0.5, 0.5), 3, {}, 0, [(1, 0)]),
        (linear(1, 1, 0.5), 3, {}, 0, [(2, 0)]),
        (linear(0.9999, 0.5, 0.5), 3, {}, 1, []),
        (linear(0.9999, 0.5, 0.5), 3, {"tolerance": 1e-3}, 0, [(1, 0)]),
        (linear(0.98, 0.98, 0.98), 3, {"tolerance": 1e-3}, 1, []),
        (linear(1, 0.98, 0.5), 3, {"tolerance": 1e-3}, 0, [(1, 0)]),
        (ring, 2, {}, 0, [(1, 0)]),
        (ring, 2, {"tolerance": 1e-3, "scale": 10}, 0, [(1, 0)]),
        (lambda h, x: torch.stack([(h + x)[:, 0], (2 * h + x)[:, 1].tanh()], 1), 2, {}, 0, [(1, 0), (1, 0), (1, 1)]),
        (lambda h, x: torch.tanh(h + x), 1, {}, 1, []),
        (lambda h, x: h + x + 1, 1, {}, 0, []),
    ],
)
def test_a_line_is_reported_as_a_line(update, units, options, points, lines):
    found = search(update, units, **options)
    assert len(found.points) == points and [(line.dimension, line.unstable) for line in found.lines] == lines
    assert ("A line" in str(found)) == any(size == 1 for size, _ in lines)


@pytest.mark.parametrize("rate", [0.97, 0.98, 0.995, 1.02])
def test_a_loose_tolerance_does_not_turn_a_decay_or_a_growth_into_a_line(rate):
    found = search(linear(rate, 0.5), 2, tolerance=1e-3, starts=64)
    assert not found.lines and found.unstable.tolist() == [rate > 1]
    assert found.time_constants[0, 0] == pytest.approx(-1 / np.log(rate))


def test_a_line_that_drifts_has_the_time_constant_of_its_drift():
    network = builtin.Network(Loop(linear(0.9999, 0.5, 0.5)), "cell")
    assert builtin.slowest_time_constant(tolerance=1e-3)(network, noise()) == pytest.approx(-1 / np.log(0.9999))


def test_a_layer_that_only_runs_in_float32():
    weights = 2 * torch.eye(3)
    assert np.bincount(search(lambda h, x: torch.tanh(h.float() @ weights + x)).unstable).tolist() == [8, 12, 6, 1]


@pytest.fixture(scope="module")
def bits():
    return flip_flop.trained(updates=200)


def test_a_trained_flip_flop_has_a_stable_point_for_each_memory(bits, tmp_path):
    found = il.fixed_points(bits, flip_flop.episodes(), starts=128)
    answers = bits.out(torch.tensor(found.points[found.stable]).float()).detach().numpy()
    assert sorted(map(tuple, answers.round())) == list(product([-1, 1], repeat=3)) and (found.unstable == 1).any()
    found.save(tmp_path / "points.svg", colour_by="memory")
    assert "memory = 7" in (tmp_path / "points.svg").read_text()


def test_the_two_statistics(bits):
    line = builtin.Network(Loop(linear(1, 0.5, 0.5)), "cell")
    assert builtin.stable_points()(bits, flip_flop.episodes()) == 8
    assert builtin.stable_points(input=[3, 0, -3])(doubling(), noise()) == 2
    assert builtin.slowest_time_constant()(doubling(), noise()) == pytest.approx(-1 / np.log(0.166372), rel=1e-5)
    assert builtin.slowest_time_constant()(line, noise()) == 1e6
    with pytest.raises(il.InputError, match="has no count"):
        builtin.stable_points()(line, noise())


@pytest.mark.parametrize("units", [5, 6, 7])
def test_every_one_of_many_stable_points_is_counted(units):
    assert builtin.stable_points()(doubling(units), noise(units, count=256)) == 2**units


@pytest.mark.parametrize(("units", "count", "starts"), [(10, 40, 256), (6, 256, 16)])
def test_a_count_that_falls_short_is_not_given_as_the_number(units, count, starts):
    found = il.fixed_points(doubling(units), noise(units, count), starts=starts)
    assert found.stable.sum() < 2**units and found.incomplete and "further stable points" in str(found)
    with pytest.raises(il.InputError, match=r"at least \d+ stable points"):
        builtin.stable_points(starts=starts)(doubling(units), noise(units, count))


@pytest.mark.system
def test_an_audit_says_that_the_flip_flops_attractors_are_learned(bits):
    statistics = {"points": builtin.stable_points(), "time": builtin.slowest_time_constant(starts=16)}
    report = il.audit(
        bits, flip_flop.episodes(), untrained=flip_flop.FlipFlop, twins=3, labels=[], statistics=statistics
    )
    points = report.statistics["points"]
    assert (points.verdict, points.trained, points.twins) == ("higher", 8, (1, 1, 1))
    assert report.statistics["time"].trained > 2 * max(report.statistics["time"].twins)


class Embedded(nn.Module):
    """Its cell gets something other than zero when the model does."""

    def __init__(self, feedback=0.0, leak=0.0, noise=0.0):
        super().__init__()
        self.embed, self.cell = nn.Linear(3, 4), nn.LSTMCell(4, 4)
        self.feedback, self.leak, self.noise = feedback, leak, noise

    def forward(self, x):
        h = c = torch.zeros(len(x), 4)
        for step in self.embed(x).unbind(1):
            new, c = self.cell(step + self.feedback * h + self.noise * torch.randn_like(h), hx=(h, c))
            h = new.lerp(h, self.leak)
        return h, c


def test_the_input_goes_through_what_comes_before_the_layer():
    torch.manual_seed(0)
    model = Embedded()
    settled = torch.cat(model(torch.zeros(1, 200, 3)), dim=1).detach().numpy()
    assert il.fixed_points(model, noise(), starts=8).points == pytest.approx(settled, abs=1e-6)


@pytest.mark.parametrize("name", ["gru", "lstm", "ctrnn", "mingru"])
def test_a_runs_own_network(name):
    model, carry = build_model(name, 3, 2, seed=0, hidden_size=4).eval(), None
    model.fused = False
    found = il.fixed_points(model, noise(), input=1, starts=8)
    with torch.no_grad():
        for _ in range(150):
            carry = model.step(single_step(torch.ones(1, 3)), carry).carry
    assert found.points[found.stable] == pytest.approx(carry.numpy(), abs=1e-4)


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda: Embedded(feedback=1.0), {}, "feedback"),
        (lambda: Embedded(leak=0.5), {}, "input that varies"),
        (lambda: Embedded(noise=0.1), {}, "noise outside it"),
        (Embedded, {"layer": "embed"}, "takes whole sequences"),
        (lambda: Loop(lambda h, x: h / 2 + torch.randn_like(h)), {"layer": "cell"}, "draws noise"),
        (lambda: Loop(lambda h, x: h.detach() / 2 + x), {"layer": "cell"}, "no gradient"),
        (lambda: nn.GRU(3, 4, bidirectional=True), {}, "bidirectional"),
        (lambda: nn.GRU(2, 4), {}, "The model failed"),
        (lambda: nn.LSTM(3, 513), {}, "at most 1,024"),
        (lambda: build_model("mlp", 3, 2, seed=0), {}, "no recurrent state"),
        (lambda: build_model("gtrxl", 3, 2, seed=0, hidden_size=4), {}, "no recurrent state"),
        (doubling, {"input": [1, 2]}, "3 features"),
        (doubling, {"input": np.nan}, "finite"),
        (doubling, {"tolerance": 0}, "tolerance"),
    ],
)
def test_what_has_no_such_step_is_refused(make, options, message):
    with pytest.raises(il.InputError, match=message):
        il.fixed_points(make(), noise(), **options)


def test_a_zero_input_that_never_occurs_is_pointed_out(recwarn):
    torch.manual_seed(0)
    model, codes = torch.nn.RNN(2, 2, batch_first=True), np.eye(2)[np.arange(24).reshape(6, 4) % 2]
    with pytest.warns(UserWarning, match="never give the network"):
        assert str(il.fixed_points(model, il.Episodes.from_arrays(codes), starts=4)).endswith("The input is [0., 0.].")
    recwarn.clear()
    il.fixed_points(model, il.Episodes.from_arrays(codes), input=[0, 1], starts=4)
    il.fixed_points(model, il.Episodes.from_arrays(codes * [1, 0]), starts=4)
    assert not recwarn.list


@pytest.mark.parametrize(("code", "jitter"), [(np.eye(2), 0), (np.eye(2), 0.1), (np.array([[1, 0], [-1, 0]]), 0)])
def test_a_statistic_refuses_a_zero_input_where_a_context_is_always_on(code, jitter):
    rng = np.random.default_rng(0)
    context = code[np.arange(20) % 2, None] + jitter * rng.normal(size=(20, 10, 2))
    episodes = il.Episodes.from_arrays(np.concatenate([rng.normal(size=(20, 10, 1)), context], axis=2))
    with pytest.raises(il.InputError, match="never give the network"):
        builtin.stable_points()(doubling(), episodes)
    assert builtin.stable_points(input=0)(doubling(), episodes) == 8


def test_a_zero_input_on_every_second_step_of_a_long_recording_is_seen():
    pulses = np.tile([1.0, 0.0], (2000, 10))[..., None]
    assert not lacks_zero(il.Episodes.from_arrays(pulses))


class Packing(nn.Module):
    """It takes steps of all zeros for padding."""

    def __init__(self):
        super().__init__()
        self.rnn = nn.LSTM(3, 4, batch_first=True)

    def forward(self, x):
        lengths = x.any(dim=2).sum(dim=1)
        packed = nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        return nn.utils.rnn.pad_packed_sequence(self.rnn(packed)[0], batch_first=True, total_length=x.shape[1])[0]


def test_a_model_that_takes_zeros_for_padding_is_told_so_and_both_remedies_work():
    torch.manual_seed(0)
    model, episodes = Packing(), noise()
    with pytest.raises(il.InputError, match="takes such steps for padding"):
        il.fixed_points(model, episodes, starts=8)
    remedies = ({"input": [1.0, 0, 0]}, {"forward": lambda model, x: model.rnn(x)[0]})
    for remedy in remedies:
        (point,) = il.fixed_points(model, episodes, starts=8, **remedy).points
        state = torch.tensor(point).float().view(2, 1, 1, 4)
        after = model.rnn(torch.tensor([[remedy.get("input", [0.0] * 3)]]), tuple(state))[1]
        torch.testing.assert_close(torch.stack(after), state, atol=1e-5, rtol=0)
