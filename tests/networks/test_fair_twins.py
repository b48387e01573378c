"""Twins hold nothing trained, are normalised and unrounded as the trained network is, and are not all held at once."""

import copy
import gc
import itertools
import weakref
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import inherited_learned as il
from benchmarks.planted import VERDICT_ONLY, built
from inherited_learned.networks.torch import memory, placement
from inherited_learned.networks.torch.capture.examination import examine
from inherited_learned.networks.torch.capture.replayer import joint_trial, replay_layers
from inherited_learned.networks.torch.twins.encoders import with_trained_encoders
from inherited_learned.networks.torch.twins.fresh import fresh_twins
from inherited_learned.networks.torch.twins.making import twins_of
from inherited_learned.networks.torch.twins.weights import TrainedWeights
from tests.auditing import habits
from tests.auditing.habits import EPISODES, Net, X, new, train


def made(model, episodes=EPISODES, layer="rnn", untrained=None, start=None, frozen=(), count=2, forward=None):
    """The twins, and a function that gives a network's states."""
    own = placement.audit_copy(model)
    replayers = examine(own, episodes, [layer], forward, lesions=False)
    placement.keep_from_rounding(own, replayers[0].copy(own), joint_trial(replayers))
    trained = TrainedWeights.of([model], frozen, joint_trial(replayers))
    twins = twins_of([own], trained, replayers, untrained, start, count)
    return twins, lambda network: replay_layers(replayers, network)[0]


def twin_states(model, **options):
    twins, states_of = made(model, **options)
    return np.array([states_of(build()) for build in twins.models])


def same(first, second):
    return all(torch.equal(each, second.state_dict()[name]) for name, each in first.state_dict().items())


def with_target(net):
    net.target = copy.deepcopy(net.encoder).requires_grad_(False)
    net.encode = lambda x: net.target(x) + net.encoder(x)


def with_average(seed):
    model = train(new(with_target), seed)
    for slow, fast in zip(model.target.parameters(), model.encoder.parameters(), strict=True):
        slow.data.lerp_(fast.data, 0.9)
    return model


@pytest.mark.parametrize("start", [None, new(with_target).state_dict()])
def test_an_average_of_trained_weights_is_drawn_anew(start):
    first, second = (twin_states(with_average(seed), start=start) for seed in range(2))
    np.testing.assert_array_equal(first, second)


def test_a_factory_may_not_load_such_an_average():
    model = with_average(1)

    def factory():
        net = Net(with_target)
        net.target.load_state_dict(model.target.state_dict())
        return net

    with pytest.raises(il.InputError, match=r"trained values of target\."):
        made(model, untrained=factory)


def test_an_average_in_a_buffer_is_refused_and_a_constant_is_not():
    def habit(net):
        net.register_buffer("slow", torch.randn(4, 3))
        net.encode = lambda x: x @ net.slow.T + net.encoder(x)

    model = train(new(habit), 1)
    made(model)
    model.slow.lerp_(model.encoder.weight.detach(), 0.99)
    with pytest.raises(il.InputError, match="depend on slow"):
        made(model)


def test_a_frozen_part_is_kept_but_doubted_until_its_history_is_known():
    model, start = train(new(), 1), new().state_dict()
    model.encoder.requires_grad_(False)
    unknown, declared, changed = (made(model, **each)[0] for each in ({}, {"frozen": ["encoder"]}, {"start": start}))
    assert unknown.kept == ("encoder.bias", "encoder.weight") and "trained and then frozen" in unknown.doubt
    assert declared.kept == ("encoder",) and not declared.doubt
    assert same(unknown.models[0]().encoder, model.encoder) and same(declared.models[0]().encoder, model.encoder)
    assert changed.kept == () and not any(same(build().encoder, model.encoder) for build in changed.models)


def test_a_start_is_a_twin_only_if_it_could_have_been_drawn():
    pretrained = new()
    optimizer = torch.optim.Adam(pretrained.parameters(), 0.02)
    for _ in range(50):
        optimizer.zero_grad()
        (pretrained(X) - X.roll(1, 1)[..., :2]).square().mean().backward()
        optimizer.step()
    twins = made(train(copy.deepcopy(pretrained), 1), start=pretrained)[0]
    assert same(twins.starts[0](), pretrained) and not any(same(build(), pretrained) for build in twins.models)
    assert twins.provisional and "pretrained" in " ".join(twins.notes)
    for seed in range(5):
        twins = made(train(built(Net, seed), 1), start=built(Net, seed))[0]
        assert twins.models[0] is twins.starts[0] and len(twins.models) == 3


def normed():
    return nn.Sequential(nn.Linear(2, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 8), nn.BatchNorm1d(8))


FAR = 9 + torch.randn(200, 2, generator=torch.Generator().manual_seed(0))
SAMPLES = il.Episodes.from_samples(FAR, labels={"size": (FAR[:, 0] - 9).abs()})


def after_batches(model, inputs, count=100):
    for _ in range(count):
        model.train()(inputs)
    return model


@pytest.mark.parametrize("untrained", [None, normed])
def test_batch_norm_gives_the_states_of_training_mode_on_all_the_inputs(untrained):
    model = after_batches(built(normed, 0), FAR)
    twins, states_of = made(model, SAMPLES, "4", untrained, start=built(normed, 0))
    assert "BatchNorm" in twins.origin and not twins.doubt
    for build in (*twins.models, *twins.starts, *with_trained_encoders(twins, [model], "0")):
        np.testing.assert_allclose(states_of(build()), copy.deepcopy(build()).train()(FAR).detach(), atol=1e-3)


def test_an_altered_twin_has_running_statistics_of_its_own():
    model, means = after_batches(built(normed, 0), FAR), []

    def mean_of(states, episodes):
        means.append(np.abs(states.mean(axis=0)).max())
        return 0.0

    given = {"untrained": normed, "twins": 2, "statistics": {"mean": il.Statistic(mean_of)}, "lesion_controls": 0}
    report = il.audit(model, SAMPLES, layer="1", gains=[30], recurrent="0.weight", **given)
    assert "tuned" in report.findings["size"].against and max(means) < 2


def test_running_statistics_get_no_credit():
    model = after_batches(built(normed, 0), FAR)
    report = il.audit(model, SAMPLES, layer="2", untrained=normed, start=built(normed, 0), twins=2, **VERDICT_ONLY)
    assert report.verdicts == {"size": "inherited"}


def test_frozen_and_pretrained_statistics_are_left_alone():
    pretrained = after_batches(built(normed, 0), FAR - 1)
    model = after_batches(copy.deepcopy(pretrained), FAR + 1)
    twins = made(model, SAMPLES, "4", normed, start=pretrained, frozen=["0", "1"])[0]
    assert same(twins.starts[0](), pretrained)
    assert same(twins.models[0]()[1], model[1]) and twins.models[0]()[4].running_mean.any()


def test_statistics_are_pooled_over_lengths_without_padding():
    pieces = [(X[at, : 1 + at % 5] + at % 5).numpy() for at in range(16)]
    twin = made(train(new(habits.batch_norm), 1), il.Episodes.from_arrays(pieces))[0].models[0]()
    inputs = twin.encoder(torch.tensor(np.concatenate(pieces)))
    torch.testing.assert_close(twin.norm.running_mean, inputs.mean(0))
    torch.testing.assert_close(twin.norm.running_var, inputs.var(0, correction=0))


@pytest.mark.parametrize("habit", [habits.own_statistic, habits.numpy_statistic])
def test_another_running_statistic_is_doubted(habit):
    model, factory = train(new(habit), 1), partial(Net, habit)
    assert "centre" in made(model, untrained=factory)[0].doubt
    assert not made(model, layer="encoder:input", untrained=factory, frozen=["centre"])[0].doubt


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_rounds_nothing(dtype):
    def under_autocast(model, x):
        with torch.autocast("cpu", dtype):
            return model(x)

    model, full = new().to(dtype), twin_states(new(), untrained=Net)
    for forward in (None, lambda model, x: model(x.to(dtype))):
        np.testing.assert_allclose(twin_states(model, untrained=Net, forward=forward), full, atol=1e-6)
    np.testing.assert_allclose(twin_states(new(), untrained=Net, forward=under_autocast), full, atol=1e-6)
    assert model.out.weight.dtype == dtype and same(placement.audit_copy(model), copy.deepcopy(model).float())
    with pytest.raises(il.InputError, match="trained values"):
        made(model, untrained=lambda: Net(lambda net: net.encoder.load_state_dict(new().encoder.state_dict())))


def test_code_that_asks_for_an_unfit_device_gets_the_cpu(monkeypatch):
    """The meta device stands in for MPS."""
    monkeypatch.setattr(placement, "_UNFIT_DEVICES", ("meta",))
    with placement.as_placed(placement.audit_copy(new().half())):
        assert torch.ones(2, device="meta").is_cpu and X.to("meta").is_cpu
    with placement.as_placed(placement.audit_copy(new())):
        assert torch.ones(2, device="meta").is_meta


@pytest.fixture
def as_large(monkeypatch):
    return partial(monkeypatch.setattr, memory, "_LARGE", 0)


def from_a_list(count):
    networks = iter([built(Net, 10 + seed) for seed in range(count)])
    return lambda: next(networks)


def half_seeded():
    counter = itertools.count()
    return lambda: Net(lambda net: net.encoder.bias.data.fill_(next(counter)))


def with_a_setting():
    counter = itertools.count()
    return lambda: Net(lambda net: setattr(net, "gain", next(counter)))


@pytest.mark.parametrize("untrained", [lambda: None, lambda: Net, new, partial(from_a_list, 3)])
def test_large_twins_are_those_that_would_have_been_kept(untrained, as_large):
    model = train(new(), 1)
    small = twin_states(model, untrained=untrained(), count=3)
    as_large()
    twins, states_of = made(model, untrained=untrained(), count=3)
    for _ in range(2):
        np.testing.assert_array_equal([states_of(build()) for build in twins.models], small)


@pytest.mark.parametrize(("factory", "kept"), [(lambda: Net, False), (half_seeded, True), (with_a_setting, True)])
def test_large_twins_are_let_go_unless_they_cannot_be_rebuilt(factory, kept, as_large):
    as_large()
    first, second = made(train(new(), 1), untrained=factory())[0].models
    assert same(first(), first()) and not same(first().rnn, second().rnn)
    reference = weakref.ref(first())
    gc.collect()
    assert (reference() is not None) == kept


def test_a_large_factorys_faults_are_found_at_once_and_a_later_change_is_refused(as_large):
    as_large()
    model, calls = train(new(), 1), itertools.count()
    with pytest.raises(il.InputError, match="not the same architecture"):
        made(model, untrained=lambda: Net() if next(calls) < 4 else nn.Linear(2, 2), count=5)
    settings = {"gain": 1}
    twins = made(model, untrained=lambda: Net(lambda net: vars(net).update(settings)))[0]
    settings["gain"] = 2
    with pytest.raises(il.InputError, match="differs in its settings"):
        twins.models[0]()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("has_room", [True, False])
def test_a_large_model_is_put_back_as_it_was(dtype, has_room, as_large, monkeypatch):
    def full(**options):
        raise OSError("No space left on device")

    as_large()
    if not has_room:
        monkeypatch.setattr(memory, "TemporaryFile", full)
    model = train(new(habits.batch_norm), 1).to(dtype)
    before = habits.snapshot(model)
    with pytest.raises(il.InputError, match=r"changed the trained model's rnn\."):
        il.audit(model, EPISODES, untrained=lambda: model.rnn.reset_parameters() or model, twins=2)
    assert habits.snapshot(model) == before


@pytest.mark.parametrize("habit", [None, habits.spectral_norm, habits.old_spectral_norm, habits.pruned, with_target])
@pytest.mark.parametrize("has_factory", [False, True])
def test_fresh_twins_are_the_audits(habit, has_factory):
    model, untrained = train(new(habit), 1), partial(Net, habit) if has_factory else None
    before = habits.snapshot(model)
    twins = fresh_twins(model, 2, untrained=untrained)
    assert all(map(same, twins, [build() for build in made(model, untrained=untrained)[0].models]))
    assert not same(twins[0], fresh_twins(model, 1, untrained=untrained, seed=1)[0])
    assert habits.snapshot(model) == before


@pytest.mark.parametrize(
    ("habit", "options", "message"),
    [
        (habits.head_without_a_reset, {}, "Cannot re-initialise log_sd"),
        (habits.own_statistic, {}, "Cannot re-initialise centre"),
        (None, {"untrained": lambda: train(new(), 1)}, "trained values"),
        (None, {"untrained": lambda: new()}, "own seed"),
        (None, {"untrained": new()}, "takes a function"),
        (habits.lazy, {"untrained": partial(Net, habits.lazy)}, "lazy layer"),
        (None, {"count": 0}, "1 or more"),
    ],
)
def test_fresh_twins_refuse_what_may_be_trained(habit, options, message):
    model = train(new(habit), 1)
    with pytest.raises(il.InputError, match=message):
        fresh_twins(model, **{"count": 2} | options)
