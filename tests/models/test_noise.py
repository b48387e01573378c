"""A network is analysed with the noise that it was trained with, and with nothing else of training mode."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import inherited_learned as il
from inherited_learned.models.policies import CorePolicy, build_model
from inherited_learned.models.replay import noise_of, replay, with_noise
from inherited_learned.models.seeding import seeded
from tests.helpers import random_episodes, run_here
from tests.runs.test_plugins import OWN, lab, planned  # noqa: F401

EPISODES = random_episodes(np.random.default_rng(0), [30] * 40, features=2)


class Core(nn.Module):
    """Its states are `extra` of a constant, so all that varies in them is what training mode does."""

    def __init__(self, width, extra):
        super().__init__()
        self.extra, self.drop, self.norm = extra, nn.Dropout(0.5), nn.BatchNorm1d(width)
        self.register_buffer("mean", torch.zeros(width))

    def forward(self, x, state):
        states = self.extra(self, torch.ones_like(x)) if self.training else torch.ones_like(x)
        return self.norm(self.drop(states).flatten(0, 1)).view_as(x), states[-1]


def policy(extra):
    with seeded(0):
        return CorePolicy(2, 3, partial(Core, extra=extra), hidden_size=4, dropout=0.5)


def analysed(extra, seed=0, **options):
    noise = noise_of(partial(policy, extra), EPISODES, seed, in_training=True)
    return replay(with_noise(policy(extra), noise), EPISODES, **options)


def gaussian(core, x):
    return x + 0.5 * torch.randn_like(x)


def by_numpy(core, x):
    return x + torch.tensor(np.random.normal(0, 0.5, x.shape), dtype=x.dtype)


def dropout(core, x):
    return nn.functional.dropout(x, 0.5, core.training)


def mask_by_hand(core, x):
    return x * x.new_empty(x.shape).bernoulli_(0.5) / 0.5


@pytest.mark.parametrize(
    ("extra", "sd"),
    [
        (gaussian, 0.5),
        (by_numpy, 0.5),
        (lambda core, x: gaussian(core, mask_by_hand(core, dropout(core, x))), 0.5),
        (dropout, 0),
        (mask_by_hand, 0),
        (lambda core, x: 2 * x, 0),
    ],
)
def test_noise_is_on_at_its_own_size_while_dropout_and_normalisation_are_not(extra, sd):
    states = analysed(extra).states
    assert (states.mean(), states.std()) == (pytest.approx(1, abs=0.03), pytest.approx(sd, abs=0.03))
    assert np.diff(states, axis=0).std() == pytest.approx(2**0.5 * sd, abs=0.03)  # it is drawn anew at each step


def test_the_noise_is_seeded_and_the_same_under_a_lesion():
    first, before = analysed(gaussian), torch.get_rng_state()
    np.testing.assert_array_equal(analysed(gaussian).probabilities, first.probabilities)
    assert torch.equal(before, torch.get_rng_state())
    assert not np.allclose(analysed(gaussian, seed=1).states, first.states)
    lesioned = analysed(gaussian, edit=lambda states, rows: states * [0, 1, 1, 1])
    np.testing.assert_array_equal(lesioned.states[:, 1:], first.states[:, 1:])


def test_a_noisy_module_that_keeps_a_running_mean_is_refused():
    def tracking(core, x):
        core.mean += 0.1 * x.mean()
        return gaussian(core, x)

    with pytest.raises(il.InputError, match=r"updates core\.mean"):
        analysed(tracking)


@pytest.mark.parametrize("name", ["disrnn", "gru", "gtrxl", "ctrnn"])
def test_our_networks_have_no_noise_to_turn_on_by_default(name):
    assert noise_of(partial(build_model, name, 2, 3, seed=0, hidden_size=8), EPISODES, 0, in_training=True) is None


def test_a_run_is_audited_with_its_noise_unless_a_key_says_otherwise(out):
    words = "env=cued", "architecture=ctrnn", "architecture.hidden_size=6", "train.epochs=1", "train.fused=false"
    run_here(out, *words, "architecture.noise=30", "analysis.noise=true,false", config_dir=Path())
    scores = il.load_results(out, analyses="all").set_index("analysis.noise")["audit/side/untrained"]
    assert scores[True] < 0.2 and scores[False] > 0.8
    assert planned(*words, "analysis.noise=false").run.analyses == planned(*words).run.analyses
    assert "noise" not in planned(*words).run.analyses[0].settings
