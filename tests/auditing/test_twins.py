"""Twins are really untrained, however the model holds its weights; or the refusal names the cause and a true fix."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import prune

import inherited_learned as il
from tests.auditing import habits
from tests.auditing.habits import Net, X, new, snapshot, states, subjects_of, train


def called_directly(model):
    heard = []
    listening = model.eval().out.register_forward_pre_hook(lambda module, inputs: heard.append(inputs[0]))
    with torch.no_grad(), listening, torch.compiler.set_stance("force_eager"):
        model(X)
    return heard[0].flatten(0, 1)


def saved(model):
    model.eval()(X)
    return {name: each if nn.parameter.is_lazy(each) else each.clone() for name, each in model.state_dict().items()}


def assert_independent(first, second):
    """Two networks that were trained differently must get the same twins."""
    assert np.abs(states(first.trained) - states(second.trained)).max() > 0.01
    twins = states(first.twins)
    np.testing.assert_allclose(twins, states(second.twins), atol=1e-6)
    assert np.abs(twins[-1] - twins[-2]).max() > 0.01


@pytest.mark.parametrize("habit", habits.MENDED)
def test_twins_owe_nothing_to_training(habit):
    with torch.compiler.set_stance("force_eager"):
        models = [new(habit) for _ in range(2)]
        for seed, model in enumerate(models):
            train(model, seed)
        fresh = new(habit)
        step_zero = saved(fresh)
    before = snapshot(models[0])
    for options in ({}, {"start": step_zero, "untrained": [fresh, partial(Net, habit)]}):
        first, second = (subjects_of(model, **options) for model in models)
        assert_independent(first, second)
        if options and not hasattr(fresh, "norm"):  # BatchNorm's statistics are estimated
            np.testing.assert_allclose(first.starts[0].states(habits.EPISODES), called_directly(fresh), atol=1e-6)
        assert first.trained[0].propagates and not any("constants" in note for note in first.notes)
    assert snapshot(models[0]) == before
    np.testing.assert_allclose(first.trained[0].states(habits.EPISODES), called_directly(models[0]), atol=1e-6)


@pytest.mark.parametrize("habit", [habits.closure, habits.global_variable, habits.hook, habits.closure_over_a_weight])
def test_a_deep_copy_from_before_training_no_longer_reaches_the_trained_model(habit):
    model = new(habit)
    start, expected = copy.deepcopy(model), called_directly(model)
    train(model, 1)
    assert (called_directly(start) - expected).abs().max() > 0.01
    np.testing.assert_allclose(subjects_of(model, start=start).starts[0].states(habits.EPISODES), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("habit", "options", "message", "frozen"),
    [
        (habits.weak_reference, {}, r"own encoder\..*reference\(\)\.encoder", "encoder"),
        (habits.tensor_method, {}, r"own encoder\.weight.*net\.project", "encoder"),
        (habits.unregistered_layer, {"start": True}, r"do not cover layers\.0\.weight", "layers"),
        (habits.unregistered_weight, {}, r"Cannot re-initialise weights\.mix", "weights"),
        (habits.unregistered_weight, {"start": True}, r"do not cover weights\.mix", "weights.mix"),
        (habits.cached_in_evaluation, {}, "depend on cache, which .* computed", "cache"),
        (habits.numpy_statistic, {}, "Cannot re-initialise centre", "centre"),
        (habits.carried_state, {"start": True}, "depend on last, which .* computed", "last"),
        (habits.own_statistic, {}, "Cannot re-initialise centre", "centre"),
        (habits.own_statistic, {"start": True}, "do not cover centre", "centre"),
    ],
)
def test_what_a_copy_cannot_mend_is_refused_and_the_fixes_work(habit, options, message, frozen):
    models = [train(new(habit), seed) for seed in range(2)]
    for model in models:
        model.eval()(X)
    before, options = snapshot(models[0]), {name: new(habit).state_dict() for name in options}
    with pytest.raises(il.InputError, match=message):
        subjects_of(models[0], **options)
    assert frozen in " ".join(subjects_of(models[0], frozen=[frozen], **options).notes)
    assert snapshot(models[0]) == before
    if habit not in (habits.weak_reference, habits.tensor_method, habits.cached_in_evaluation):
        assert_independent(*(subjects_of(model, untrained=partial(Net, habit)) for model in models))


def test_a_statistic_in_a_closure_is_found_and_left_as_it_was():
    def habit(net):
        state = {"centre": torch.zeros(3)}
        calls = 0

        def encode(x):
            nonlocal calls
            if net.training:
                calls += 1
                state["centre"] = state["centre"] + x.mean((0, 1)) / calls
            return net.encoder(x - state["centre"] + calls)

        net.encode = encode

    model = train(new(habit), 1)
    before = called_directly(model)
    with pytest.raises(il.InputError, match=r"encode\.state\.centre"):
        subjects_of(model)
    assert torch.equal(called_directly(model), before)


def test_a_layer_in_a_plain_list_is_reset():
    models = [new(habits.unregistered_layer) for _ in range(2)]
    assert_independent(*(subjects_of(train(each, at, each.layers[0].parameters())) for at, each in enumerate(models)))


def test_a_forward_that_closes_over_the_trained_model():
    model = train(new(habits.batch_norm), 1)
    before = snapshot(model)
    with pytest.raises(il.InputError, match="never ran"):
        subjects_of(model, forward=lambda _, x: model(x))
    assert snapshot(model) == before  # though that call, in training mode, moved its running statistics
    model.eval()
    with pytest.raises(il.InputError, match=r"own encoder\.weight.*norm\.running_mean.*forward= is given"):
        subjects_of(model, forward=lambda m, x: m.out(m.rnn(model.encode(x))[0]))
    harmless = subjects_of(model, forward=lambda m, x: model.out(m.rnn(m.encode(x).to(model.out.weight))[0]))
    np.testing.assert_array_equal(states(harmless.twins), states(subjects_of(model).twins))


def test_weights_outside_the_model():
    outside = nn.Linear(3, 3)

    class Global(Net):
        def encode(self, x):
            return self.encoder(outside(x))

    with pytest.raises(il.InputError, match=r"no part of the model"):
        subjects_of(Global(), untrained=Global)
    outside.requires_grad_(False)
    assert "self.encoder(outside(x))" in " ".join(subjects_of(Global(), untrained=Global).notes)


def test_a_constant_is_kept_and_noted():
    def reservoir(net):
        net.mix = torch.randn(4, 4)
        net.encode = lambda x: net.encoder(x) @ net.mix

    assert "taken to be constants: mix." in " ".join(subjects_of(new(reservoir)).notes)


def shares(model, net):
    net.encoder = model.encoder


def loads(model, net):
    net.encoder.load_state_dict(model.encoder.state_dict())


def hooks_in(model, net):
    net.encoder.register_forward_hook(partial(lambda other, _, inputs, result: other(*inputs), model.encoder))


@pytest.mark.parametrize("how", [shares, loads, hooks_in])
def test_a_factory_that_takes_a_trained_part(how):
    model = train(new(), 1)
    with pytest.raises(il.InputError, match=r"factory's networks have the trained values of encoder\."):
        subjects_of(model, untrained=lambda: Net(partial(how, model)))
    declared, expected = (
        subjects_of(model, untrained=factory, frozen=["encoder"]) for factory in (lambda: Net(partial(how, model)), Net)
    )
    np.testing.assert_array_equal(states(declared.twins), states(expected.twins))


def test_a_factory_that_returns_or_resets_the_trained_model():
    model = train(new(), 1)
    before = snapshot(model)
    for factory in (lambda: model, lambda: copy.deepcopy(model)):
        with pytest.raises(il.InputError, match="have the trained values"):
            subjects_of(model, untrained=factory)
    with pytest.raises(il.InputError, match=r"changed the trained model's rnn\."):
        subjects_of(model, untrained=lambda: model.rnn.reset_parameters() or model)
    assert snapshot(model) == before


def test_step_zero_weights_that_share_running_statistics():
    model = new(habits.batch_norm)
    step_zero = model.state_dict() | {name: each.detach().clone() for name, each in model.named_parameters()}
    with pytest.raises(il.InputError, match=r"share their memory .*norm\.running_mean"):
        subjects_of(train(model, 1), start=step_zero)


WRAPPERS = {
    "bare": lambda model: model,
    "compiled": partial(torch.compile, backend="eager"),
    "parallel": nn.DataParallel,
    "both": lambda model: torch.compile(nn.DataParallel(model), backend="eager"),
    "parts": lambda model: habits.compiled_parts(model) or model,
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_wrapped_models_and_checkpoints_fit_each_other(name):
    expected = subjects_of(train(new(), 1), start=new(), untrained=Net)
    model = WRAPPERS[name](train(new(), 1))
    for wrap in WRAPPERS.values() if name == "bare" else [WRAPPERS["bare"], WRAPPERS[name]]:
        subjects = subjects_of(model, start=wrap(new()).state_dict(), untrained=lambda wrap=wrap: wrap(Net()))
        for part in ("trained", "starts", "twins"):
            np.testing.assert_array_equal(states(getattr(subjects, part)), states(getattr(expected, part)))


def test_names_and_code_written_for_the_wrapper_still_work():
    options = {"layer": "module.rnn", "frozen": ["module.encoder"], "forward": lambda model, x: model.module(x)}
    wrapped = subjects_of(nn.DataParallel(new()), untrained=Net, **options)
    bare = subjects_of(new(), untrained=Net, frozen=["encoder"])
    np.testing.assert_array_equal(states(wrapped.twins), states(bare.twins))


def test_a_model_that_was_pruned_after_training():
    models = [train(new(), seed) for seed in range(2)]
    for model in models:
        prune.l1_unstructured(model.rnn, "weight_hh_l0", 0.5)
    first, second = (subjects_of(model, start=new().state_dict(), untrained=Net) for model in models)
    assert_independent(first, second)
    np.testing.assert_allclose(first.starts[0].states(habits.EPISODES), called_directly(new()), atol=1e-6)
    first, second = (subjects_of(model) for model in models)
    assert_independent(first, second)
    assert "masks are drawn at random" in " ".join(first.notes)


def test_weights_saved_before_a_lazy_layer_had_any():
    models = [train(new(habits.lazy), seed) for seed in range(2)]
    for entry in (new(habits.lazy), new(habits.lazy).state_dict()):
        assert_independent(*(subjects_of(model, untrained=entry) for model in models))
        with pytest.raises(il.InputError, match=r"do not cover encoder\..*call a lazy model once"):
            subjects_of(models[0], start=entry)
