import copy
from itertools import pairwise

import numpy as np
import pytest
import torch
from scipy import stats

from inherited_learned.kernels.arithmetic import fill_normal
from inherited_learned.kernels.lanes import TILE, WIDTH
from inherited_learned.models import disrnn_fused
from inherited_learned.models.batch import Batch, Batcher
from inherited_learned.models.policies import build_model
from inherited_learned.models.replay import replay
from tests.helpers import random_episodes

PENALTIES = {"latent_penalty": 0.3, "update_penalty": 0.05, "choice_penalty": 0.7, "penalty_scale": 0.5, "l2": 0.01}


def network(features=5, actions=3, **sizes):
    """With sigmas, gains and biases well away from their initial values."""
    model = build_model("disrnn", features, actions, seed=0, **PENALTIES, **sizes)
    generator = torch.Generator().manual_seed(1)
    for name, values in model.named_parameters():
        if "weights" not in name:
            values.data += 0.3 * torch.randn(values.shape, generator=generator)
    return model


def kernel_noise(seed, starts, networks, inputs):
    """(steps, networks, inputs): what the kernels draw, where a block of lanes begins at each of `starts`."""
    rows, drawn = np.empty((-(-inputs // TILE) * TILE, WIDTH), np.float32), np.empty((starts[-1], networks, inputs))
    for first, stop in pairwise(starts):
        for net in range(networks):
            fill_normal(seed, (first * networks + net) * rows.size, rows.reshape(-1))
            drawn[first:stop, net] = rows.T[: stop - first, :inputs]
    return torch.from_numpy(drawn)


def by_the_equations(model, batch, update_noise, latent_noise, choice_noise):
    """Logits and penalty, one latent and one trial at a time."""

    def through(bottleneck, which, x, noise):
        sigma = bottleneck.rho[which].abs() + 1e-5
        mean = x if bottleneck is model.latent else bottleneck.gain[which] * x
        return mean + sigma * noise, (mean**2 + sigma**2 - 1 - torch.log(sigma**2)).sum() / 2

    def residual(nets, which, x):
        (first, hidden, last), biases = ([part[which] for part in parts] for parts in (nets.weights, nets.biases))
        x = x @ first[0] + biases[0][0]
        for weights, bias in zip(hidden, biases[1], strict=True):
            x = x + torch.nn.functional.leaky_relu(x @ weights + bias, 0.01)
        return x @ last[0] + biases[2][0]

    z, logits, costs = model.initial.expand(int(batch.sizes[0]), -1), [], torch.zeros(3, dtype=torch.float64)
    for steps in torch.arange(len(batch.codes)).split(batch.sizes.tolist()):
        z, new, update_cost = z[: len(steps)], [], 0
        for i in range(model.hidden_size):
            seen = torch.cat([batch.table[batch.codes[steps]], z], dim=1)
            seen, cost = through(model.update.bottleneck, i, seen, update_noise[steps, i])
            gate, target = residual(model.update, i, seen).T
            new.append((1 - gate.sigmoid()) * z[:, i] + gate.sigmoid() * 2 * torch.tanh(target / 2))
            update_cost += cost
        z, latent_cost = through(model.latent, slice(None), torch.stack(new, dim=1), latent_noise[steps])
        seen, choice_cost = through(model.choice.bottleneck, 0, z, choice_noise[steps, 0])
        logits.append(residual(model.choice, 0, seen))
        costs = costs + torch.stack([latent_cost, update_cost, choice_cost])
    squares = model.update.weights[1].square().sum() + model.choice.weights[1].square().sum()
    return torch.cat(logits), 0.5 * (0.3 * costs[0] + 0.05 * costs[1] + 0.7 * costs[2]) + 0.01 * len(
        batch.codes
    ) * squares


def in_double(model, batch):
    return copy.deepcopy(model).double(), Batch(batch.table.double(), batch.codes, batch.sizes, batch.rows)


def assert_close(ours, wanted, name=""):
    assert not ours.numel() or (ours - wanted).abs().max() <= 2e-5 * wanted.abs().max(), name


@pytest.mark.parametrize(
    ("sizes", "sequences"),
    [
        ({}, 3),
        ({"hidden_size": 3, "update_width": 7, "update_layers": 2, "choice_width": 5, "choice_layers": 1}, 70),
        ({"hidden_size": 1, "update_width": 1, "update_layers": 0, "choice_width": 2, "choice_layers": 0}, 33),
    ],
)
def test_the_fast_path_has_the_loss_and_gradients_of_the_equations(sizes, sequences):
    rng, model = np.random.default_rng(0), network(**sizes)
    batch = Batcher.of(random_episodes(rng, rng.integers(1, 12, sequences), distinct=9)).batch(np.arange(sequences))
    steps, latents = len(batch.codes), model.hidden_size
    weights = torch.from_numpy(rng.standard_normal((steps, 3)))
    torch.manual_seed(5)
    trace, penalty = model.penalised(batch)
    ((trace.logits * weights).sum() + penalty).backward()

    torch.manual_seed(5)
    jitter, times = disrnn_fused.normal(steps, latents).double(), np.append(0, batch.sizes.cumsum())
    blocks = [first for start, stop in pairwise(times) for first in range(start, stop, WIDTH)]
    update = kernel_noise(disrnn_fused.draw_seed(), [*blocks, steps], latents, 5 + latents)
    choice = kernel_noise(disrnn_fused.draw_seed(), [*range(0, steps, WIDTH), steps], 1, latents)
    plain, batch = in_double(model, batch)
    plain.zero_grad()
    logits, wanted = by_the_equations(plain, batch, update, jitter, choice)
    ((logits * weights).sum() + wanted).backward()

    assert_close(trace.logits, logits)
    assert_close(penalty, wanted)
    for (name, ours), theirs in zip(model.named_parameters(), plain.parameters(), strict=True):
        assert_close(ours.grad, theirs.grad, name)


def test_the_stock_path_follows_the_equations_too():
    rng = np.random.default_rng(1)
    batch = Batcher.of(random_episodes(rng, [6, 2, 4])).batch(np.arange(3))
    model, batch = in_double(network(hidden_size=3), batch)
    torch.manual_seed(2)
    trace, penalty = model.penalised(batch)
    torch.manual_seed(2)
    jitter = torch.randn(12, 3, dtype=torch.float64)
    update = torch.cat([torch.randn(3, size, 8, dtype=torch.float64) for size in batch.sizes], dim=1).transpose(0, 1)
    logits, wanted = by_the_equations(model, batch, update, jitter, torch.randn(12, 1, 3, dtype=torch.float64))
    assert_close(trace.logits, logits)
    assert_close(penalty, wanted)


def test_noiseless_mode_keeps_the_gains_and_drops_noise_and_penalty():
    episodes, model = random_episodes(np.random.default_rng(2), [7, 3, 5]), network()
    batch = Batcher.of(episodes).batch(np.arange(3))
    noisy = model(batch).logits
    model.noiseless = True
    trace, penalty = model.penalised(batch)
    none = torch.zeros(15, 10, 1)
    assert penalty is None
    assert_close(trace.logits, by_the_equations(*in_double(model, batch), none, none[:, 0], none)[0])
    assert (noisy - trace.logits).abs().max() > 0.1
    assert torch.equal(model(batch, None).carry, torch.from_numpy(replay(model, episodes).states[[6, 14, 9]]))
    np.testing.assert_allclose(replay(model, episodes, edit=lambda z, rows: z).states, replay(model, episodes).states)


def test_the_papers_network_has_its_size_and_starts_open():
    model = build_model("disrnn", 18, 2, seed=0)
    assert sum(values.numel() for values in model.parameters()) == 24_646
    assert model.open_latents == 10
    model.latent.rho.data[[2, 7]] = torch.tensor([-0.6, 0.49])
    assert (model.open_latents, model.order[-2:].tolist()) == (9, [7, 2])


def test_the_kernels_noise_is_independent_and_normal():
    first, later, other = draws = np.empty((3, 400_000), np.float32)
    for seed, start, out in ((1, 0, first), (1, len(first), later), (2, 0, other)):
        fill_normal(seed, start, out)
    assert stats.kstest(draws.ravel(), "norm").statistic < 0.002
    assert stats.kstest(1.02 * draws.ravel(), "norm").statistic > 0.002
    assert stats.kurtosis(draws.ravel()) == pytest.approx(0, abs=0.02)
    rows = np.array([*draws, np.roll(first, 1), np.roll(first, len(first) // 2)])
    assert np.abs(np.corrcoef([*rows, *rows**2]) - np.eye(10)).max() < 0.01
