"""Subclassed and scripted layers, the user's own hooks, and the precision of the inputs."""

import warnings
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations

import inherited_learned as il
from benchmarks.planted import built
from tests.auditing.habits import EPISODES, Net, X, new, states, subjects_of, train

KEEP = torch.tensor([0.0, 1, 0, 1, 1])


def subclasses(kind):
    class Empty(kind):
        pass

    class OwnSignature(kind):
        def forward(self, inputs, scale=1.0):
            return [super().forward(scale * inputs)[0].contiguous()]

    class TimeFirstInside(kind):
        def forward(self, x):
            self.batch_first = False
            return (kind.forward(self, x.transpose(0, 1))[0].transpose(0, 1),)

    class OwnLoop(kind):
        def forward(self, x):
            state, outputs = None, []
            for step in x.split(1, dim=1):
                output, state = super().forward(step, state)
                outputs.append(output)
            return torch.cat(outputs, dim=1), state

    return [Empty, OwnSignature, TimeFirstInside, OwnLoop]


def with_layer(kind):
    return built(partial(Net, lambda net: setattr(net, "rnn", kind(4, 5, batch_first=True))), 0)


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_a_lesion_is_carried_on_through_a_subclass_as_a_plain_loop_carries_it(kind):
    stock, state, outputs = with_layer(kind), None, []
    with torch.no_grad():
        for step in stock.encoder(X).split(1, dim=1):
            state = stock.rnn(step, state)[1]
            outputs.append(stock.out((state[0] if kind is nn.LSTM else state).mul_(KEEP)[0]))
    models = [with_layer(subclass) for subclass in subclasses(kind)]
    parametrizations.weight_norm(stock.rnn, "weight_hh_l0")
    for model in [*models, stock]:
        subjects = subjects_of(model)
        played = subjects.trained[0].trace(EPISODES, lambda states, rows: states * KEEP.numpy())
        np.testing.assert_allclose(played.outputs, torch.stack(outputs, 1).flatten(0, 1), atol=1e-6)
        assert subjects.trained[0].propagates


def test_a_subclass_that_transforms_its_state_is_lesioned_after_that():
    class Shifted(nn.GRU):
        def forward(self, x):
            return (super().forward(x)[0] + 3,)

    subjects = subjects_of(with_layer(Shifted))
    played = subjects.trained[0].trace(EPISODES, lambda states, rows: states * KEEP.numpy())
    np.testing.assert_allclose(played.states, subjects.trained[0].states(EPISODES) * KEEP.numpy(), atol=1e-6)
    assert not subjects.trained[0].propagates and "its own forward returns" in " ".join(subjects.notes)


def test_a_policy_that_takes_one_row_a_step():
    def forward(model, x):
        return model.rnn.weight_ih_l0.matmul(model.encoder(x.flatten(0, 1)).T).T

    model = new()
    subjects = subjects_of(model, layer="encoder", forward=forward)
    played = subjects.trained[0].trace(EPISODES, None)
    with torch.no_grad():
        np.testing.assert_allclose(played.states, model.encoder(X).flatten(0, 1), atol=1e-6)
        np.testing.assert_allclose(played.outputs, forward(model, X), atol=1e-6)
    by_time = subjects_of(model, layer="encoder", forward=lambda model, x: forward(model, x.transpose(0, 1)))
    for ours, theirs in zip(by_time.trained[0].trace(EPISODES, None), played, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def scripted(net, part, how=torch.jit.script):
    with warnings.catch_warnings(action="ignore"):
        setattr(net, part, how(getattr(net, part)))
    return net


@pytest.mark.parametrize("how", [torch.jit.script, partial(torch.jit.trace, example_inputs=X)])
def test_a_scripted_encoder_is_untrained_too(how):
    plain, model = train(new(), 1), scripted(train(new(), 1), "encoder", how)
    with pytest.raises(il.InputError, match=r"Cannot re-initialise encoder\."):
        subjects_of(model)
    for factory in (Net, lambda: scripted(Net(), "encoder", how)):
        ours, theirs = (subjects_of(each, start=new().state_dict(), untrained=factory) for each in (model, plain))
        np.testing.assert_allclose(states([*ours.starts, *ours.twins]), states([*theirs.starts, *theirs.twins]))


class Block(nn.Module):
    def __init__(self, features, hidden, batch_first):
        super().__init__()
        self.gru = nn.GRU(features, hidden, batch_first=batch_first)

    def forward(self, x):
        return self.gru(x)


def test_a_layer_inside_torchscript_gets_the_cause_and_a_fix_that_works():
    plain, model = with_layer(Block), scripted(with_layer(Block), "rnn")
    for layer in (None, "rnn.gru"):
        with pytest.raises(il.InputError, match=r"inside the TorchScript module 'rnn'.*layer='rnn'"):
            subjects_of(model, layer=layer)
    fixed = subjects_of(model, layer="rnn", start=plain.state_dict())
    np.testing.assert_allclose(
        fixed.trained[0].states(EPISODES), subjects_of(plain).trained[0].states(EPISODES), atol=1e-6
    )
    assert fixed.trained[0].can_edit


def test_the_report_says_when_the_users_hooks_are_active():
    model, heard = new(), []
    assert "hooks" not in " ".join(subjects_of(model).notes)
    model.encoder.register_forward_hook(lambda module, inputs, result: heard.append(result))
    for untrained in (None, Net):
        notes = " ".join(subjects_of(model, untrained=untrained).notes)
        assert "hooks are active, on 'encoder'" in notes and ("Some twins lack them" in notes) == bool(untrained)
    wrapped = nn.DataParallel(new())
    wrapped.register_forward_pre_hook(lambda module, inputs: (0 * inputs[0],))
    subjects = subjects_of(wrapped)
    assert (
        "on the model" in " ".join(subjects.notes)
        and np.ptp(subjects.trained[0].states(EPISODES)[::5], axis=0).max() < 1e-6
    )


class Tokens(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.rnn = nn.Embedding(8, 3), nn.GRU(4, 5, batch_first=True)

    def forward(self, ids, other):
        return self.rnn(torch.cat([self.embed(ids % 8), other], dim=2))[0]


@pytest.mark.parametrize(
    ("dtype", "first"), [(torch.bfloat16, 1000), (torch.float16, 5000), (torch.float32, 2**24), (torch.float64, 2**40)]
)
def test_ids_are_never_rounded(dtype, first):
    ids, seen = first + torch.arange(80).view(16, 5), set()
    episodes = il.Episodes.from_arrays(torch.stack([ids, ids % 2], dim=2), labels={"odd": ids % 2})

    def forward(model, x):
        seen.update(x[..., 0].long().flatten().tolist())
        return model(x[..., 0].long(), x[..., 1:].to(dtype))

    subjects = subjects_of(Tokens().to(dtype), episodes, untrained=Tokens, forward=forward)
    assert states([*subjects.trained, *subjects.twins]).shape == (3, 80, 5)
    assert seen == set(ids.flatten().tolist())
