"""Cores that follow torch.nn.GRU's convention, against the same cores run by hand on one episode at a time."""

from collections import namedtuple
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from inherited_learned import InputError
from inherited_learned.models.batch import Batcher
from inherited_learned.models.ctrnn import ContinuousTimeRNN
from inherited_learned.models.policies import CorePolicy, build_model
from inherited_learned.models.replay import replay
from inherited_learned.models.seeding import seeded
from tests.helpers import random_episodes

EPISODES = random_episodes(np.random.default_rng(0), [3, 9, 1, 9, 6])
Memory = namedtuple("Memory", "count rates")


class Stepper(nn.Module):
    """Starts from a learned state, and counts its steps in whole numbers."""

    def __init__(self, inputs, hidden, output=lambda self, h: h, noise=0.0):
        super().__init__()
        self.cell, self.output, self.noise = nn.RNNCell(inputs, hidden), output, noise
        self.first, self.gain = nn.Parameter(torch.randn(hidden)), nn.Parameter(torch.ones(hidden))

    def forward(self, x, state):
        count, h = state or (torch.zeros(x.shape[1], 1, dtype=torch.long), self.first.expand(x.shape[1], -1))
        outputs = []
        for now in x:
            h, count = self.cell(now + count % 2, h), count + 1
            h = h + self.noise * torch.randn_like(h) if self.noise else h
            outputs.append(self.output(self, h))
        return torch.stack(outputs), Memory(count, h)


class Altered(nn.GRU):
    def __init__(self, inputs, hidden, call):
        super().__init__(inputs, hidden)
        self.call = call

    def forward(self, x, state):
        return self.call(super().forward, x, state)


def policy(core, **keys):
    with seeded(0):
        return CorePolicy(5, 3, lambda width: core(width, width, **keys), hidden_size=6).eval()


def by_hand(model, edit=lambda output, state: (output, state)):
    outputs, state = [], None
    for step, row in zip(EPISODES.clock, model.embed(torch.from_numpy(EPISODES.observations)).relu(), strict=True):
        output, state = model.core(row[None, None], state if step else None)
        output, state = edit(output[0], state)
        outputs.append(output)
    return torch.cat(outputs)


@pytest.mark.parametrize(
    ("core", "with_output"),
    [
        (nn.RNN, lambda h, state: h[None]),
        (partial(nn.GRU, num_layers=2), lambda h, state: torch.stack([state[0], h])),
        (partial(nn.LSTM, num_layers=2), lambda h, state: (torch.stack([state[0][0], h]), state[1])),
        (ContinuousTimeRNN, lambda h, state: h),
        (Stepper, lambda h, state: state._replace(rates=h)),
    ],
)
def test_states_gradients_chunks_and_lesions_equal_those_by_hand(core, with_output):
    model, batcher, everyone = policy(core), Batcher.of(EPISODES), np.arange(5)
    model.fused, batch, wanted = False, batcher.batch(everyone), by_hand(model)
    states = model(batch).states
    torch.testing.assert_close(states, wanted[batch.rows])
    weights = [weight for name, weight in model.core.named_parameters() if name != "gain"]
    torch.testing.assert_close(*(torch.autograd.grad(each.square().sum(), weights) for each in (states, wanted)))
    later = batcher.batch(everyone, 4)
    torch.testing.assert_close(model(later, model(batcher.batch(everyone, 0, 4)).carry).states, wanted[later.rows])
    lesioned = by_hand(model, lambda h, state: (-h, with_output(-h, state))).detach()
    np.testing.assert_allclose(replay(model, EPISODES, edit=lambda states, rows: -states).states, lesioned, atol=1e-5)
    assert model.propagates and not torch.allclose(lesioned, -wanted, atol=1e-3)


@pytest.mark.parametrize("output", [lambda self, h: h.tanh(), lambda self, h: self.gain * h])
def test_a_lesion_is_not_written_into_a_state_that_is_not_the_output(output):
    model = policy(Stepper, output=output)
    assert not model.propagates
    np.testing.assert_allclose(
        replay(model, EPISODES, edit=lambda states, rows: -states).states, -by_hand(model).detach(), atol=1e-5
    )


def test_a_copy_of_the_output_that_is_never_read_does_not_count_as_propagating():
    def call(gru, x, state):
        states, last = gru(x, state and state[1])
        return states.tanh(), (last.tanh(), last)

    assert not policy(Altered, call=call).propagates


def test_a_core_that_is_always_noisy_is_replayed_alike_each_time():
    model = policy(Stepper, noise=0.1)
    assert model.layout.noisy and not policy(Stepper).layout.noisy
    np.testing.assert_array_equal(replay(model, EPISODES).states, replay(model, EPISODES).states)


@pytest.mark.parametrize(
    ("core", "message"),
    [
        (partial(nn.GRU, batch_first=True), "Put time first"),
        (partial(nn.GRU, bidirectional=True), r"\(5, 7, 12\)"),
        (partial(Altered, call=lambda gru, x, state: gru(x, state)[0]), r"Return \(states, state\)"),
        (partial(Altered, call=lambda gru, x, state: (gru(x, state)[0], None)), "NoneType"),
        (partial(Altered, call=lambda gru, x, state: gru(x, None)), "two calls"),
        (partial(Altered, call=lambda gru, x, state: gru(x.flip(0), state)), "two calls"),
        (partial(Altered, call=lambda gru, x, state: gru(x - x.mean(dim=1, keepdim=True), state)), "two calls"),
        (lambda *sizes: "core", "no torch.nn.Module"),
    ],
)
def test_a_core_that_breaks_the_convention_is_refused(core, message):
    with pytest.raises(InputError, match=message):
        policy(core)


def test_the_continuous_time_rnn_relaxes_with_its_time_constant_and_is_noisy_only_in_training():
    core = build_model("ctrnn", 2, 2, seed=0, hidden_size=1, tau=4, noise=0.1, nonlinearity="relu").core
    with torch.no_grad():
        core.recurrent.weight.zero_(), core.input.bias.fill_(10)
        np.testing.assert_allclose(core.eval()(torch.zeros(3, 1, 1))[0].ravel(), 10 * (1 - 0.75 ** np.arange(1, 4)))
        with seeded(0):
            settled = core.train()(torch.zeros(60, 20_000, 1))[1]
    assert settled.std() == pytest.approx(0.1 * (8 / 7) ** 0.5, rel=0.03)  # an AR(1) process: α² 2τσ² / (1 − (1 − α)²)
