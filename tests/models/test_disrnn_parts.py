"""The participants' embeddings and the signal head."""

import copy
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from scipy.special import softmax

from inherited_learned.kernels.lanes import WIDTH
from inherited_learned.models import disrnn_fused
from inherited_learned.models.batch import Batch, Batcher
from inherited_learned.models.disrnn_subjects import embeddings_of, with_embeddings
from inherited_learned.models.replay import replay
from inherited_learned.tasks.choices.signals import Signal
from inherited_learned.tasks.choices.training import Personalised
from tests.helpers import random_episodes
from tests.models.test_disrnn import assert_close, kernel_noise, network

SIZES = {"hidden_size": 3, "update_width": 5, "update_layers": 1, "choice_width": 4, "choice_layers": 1}


def with_parts(subject_size, has_head):
    model = network(**SIZES, subject_size=subject_size, signal_weight=0.6)
    torch.manual_seed(0)
    if subject_size:
        model.add_subjects(["a", "b", "c"])
        model.subjects.vectors.data *= 10
        model.subjects.bottleneck.rho.data += 0.3
    if has_head:
        model.add_signal_head(2)
        model.signal.bottleneck.rho.data += 0.3
    return model


def by_the_equations(model, batch, owners, outcomes, signal, noise):
    """Logits, and all that is added to the cross-entropy, one trial at a time in plain PyTorch."""

    def through(bottleneck, x, draws):
        mean, sigma = bottleneck.gain * x, bottleneck.sigma
        return mean + sigma * draws, (mean**2 + sigma**2 - 1 - torch.log(sigma**2)).sum() / 2

    def networks(nets, x, draws):
        stream, cost = through(nets.bottleneck, x[:, None], draws)
        for part, (weights, biases) in enumerate(zip(nets.weights, nets.biases, strict=True)):
            drive = torch.einsum("rni,nio->rno", stream, weights[:, 0]) + biases[:, 0]
            stream = stream + torch.nn.functional.leaky_relu(drive, 0.01) if part == 1 else drive
        return stream, cost, 0.01 * len(x) * nets.weights[1].square().sum()

    z, read, added = model.initial.expand(int(batch.sizes[0]), -1), [], 0
    for steps in torch.arange(len(batch.codes)).split(batch.sizes.tolist()):
        z, own = z[: len(steps)], torch.zeros(len(steps), 0)
        if model.subjects:
            own, cost = through(model.subjects.bottleneck, model.subjects.vectors[owners[steps]], noise["own"][steps])
            added += 0.5 * 0.3 * cost
        seen = torch.cat([batch.table[batch.codes[steps]], own, z], dim=1)
        out, update_cost, decay = networks(model.update, seen, noise["update"][steps])
        new = torch.lerp(z, 2 * torch.tanh(out[..., 1] / 2), out[..., 0].sigmoid())
        z, cost = through(model.latent, new, noise["latent"][steps])
        read.append(torch.cat([z, own], dim=1))
        added += 0.5 * (0.3 * cost + 0.05 * update_cost) + decay
    logits, cost, decay = networks(model.choice, torch.cat(read), noise["choice"])
    added += 0.5 * 0.7 * cost + decay
    if model.signal:
        known = signal.isfinite()
        out, cost, decay = networks(model.signal, torch.cat([torch.cat(read), outcomes], 1)[known], noise["signal"])
        added += 0.6 * (out[:, 0, 0] - signal[known]).square().sum() / 2 + 0.5 * 0.7 * cost + decay
    return logits[:, 0], added


@pytest.mark.parametrize(("subject_size", "has_head"), [(2, False), (None, True), (1, True)])
def test_the_kernels_give_the_loss_and_gradients_of_plain_autograd(subject_size, has_head):
    rng, model, own = np.random.default_rng(0), with_parts(subject_size, has_head), subject_size or 0
    episodes = random_episodes(rng, rng.integers(1, 9, 40), distinct=9)
    episodes, steps = replace(episodes, groups=rng.choice(list("abc"), 40)), episodes.steps
    outcomes, values = rng.standard_normal((steps, 2), np.float32), rng.standard_normal(steps, np.float32)
    values[::3] = np.nan
    batch, weights = Batcher.of(episodes).batch(np.arange(40)), torch.from_numpy(rng.standard_normal((steps, 3)))
    torch.manual_seed(5)
    trace, added = Personalised(model, episodes, Signal(outcomes, values) if has_head else None).penalised(batch)
    ((trace.logits * weights).sum() + added).backward()

    torch.manual_seed(5)
    noise = {"own": disrnn_fused.normal(steps, own).double()} if own else {}
    noise["latent"], known = disrnn_fused.normal(steps, 3).double(), np.isfinite(values).sum()
    blocks = [first for a, b in pairwise(np.append(0, batch.sizes.cumsum())) for first in range(a, b, WIDTH)]
    noise["update"] = kernel_noise(disrnn_fused.draw_seed(), [*blocks, steps], 3, 8 + own)
    noise["choice"] = kernel_noise(disrnn_fused.draw_seed(), [*range(0, steps, WIDTH), steps], 1, 3 + own)
    noise["signal"] = kernel_noise(disrnn_fused.draw_seed(), [*range(0, known, WIDTH), known], 1, 5 + own)
    plain, rows = copy.deepcopy(model).double(), batch.rows.numpy()
    plain.zero_grad()
    owners = np.searchsorted(list("abc"), episodes.groups)[episodes.episode_index[rows]]
    given = torch.from_numpy(owners), torch.from_numpy(outcomes[rows]).double(), torch.from_numpy(values[rows]).double()
    doubled = Batch(batch.table.double(), batch.codes, batch.sizes, batch.rows)
    logits, wanted = by_the_equations(plain, doubled, *given, noise)
    ((logits * weights).sum() + wanted).backward()

    assert_close(trace.logits, logits)
    assert_close(added, wanted)
    for (name, ours), theirs in zip(model.named_parameters(), plain.parameters(), strict=True):
        assert_close(ours.grad, theirs.grad, name)


def test_the_stock_path_has_the_fast_paths_gradients_in_the_warm_up():
    rng, fast = np.random.default_rng(1), with_parts(2, True)
    episodes = replace(random_episodes(rng, [4, 2, 3]), groups=np.array(list("cac")))
    signal = Signal(rng.standard_normal((9, 2), np.float32), rng.standard_normal(9, np.float32))
    fast.noiseless, stock = True, copy.deepcopy(fast)
    stock.noiseless, stock.fused = True, False
    for model in fast, stock:
        trace, added = Personalised(model, episodes, signal).penalised(Batcher.of(episodes).batch(np.arange(3)))
        (trace.logits.square().sum() + added).backward()
    assert_close(fast.subjects.vectors.grad, stock.subjects.vectors.grad)
    assert fast.subjects.vectors.grad.any(dim=1).tolist() == [True, False, True]


def test_a_new_participants_embedding_follows_bayes_rule_on_earlier_trials_alone():
    model = with_parts(2, False).eval()
    episodes = replace(random_episodes(np.random.default_rng(2), [4, 3, 5, 2]), groups=np.array(list("xbxy")))
    episodes.actions[1] = -1
    found, learned = embeddings_of(model, episodes), model.subjects.vectors.detach().numpy()
    theirs, rows = episodes.select([0, 2]), episodes.rows_of(np.array([0, 2]))
    evidence = np.zeros((10, 3))
    for k, vector in enumerate(learned):
        seen = replace(theirs, observations=np.column_stack([theirs.observations, np.tile(vector, (9, 1))]))
        for t, (p, choice) in enumerate(zip(replay(model, seen).probabilities, theirs.actions, strict=True)):
            evidence[t + 1, k] = evidence[t, k] + (np.log(p[choice]) if choice >= 0 else 0)
    wanted = softmax(evidence, axis=1) @ learned
    np.testing.assert_allclose(found.by_trial[rows], wanted[:-1], atol=1e-5)
    np.testing.assert_allclose(found.by_episode[:3], [wanted[-1], learned[1], wanted[-1]], atol=1e-5)
    np.testing.assert_array_equal(found.by_trial[4:7], learned[[1, 1, 1]])

    changed = replace(episodes, actions=np.where(np.arange(14) == 8, (episodes.actions + 1) % 3, episodes.actions))
    before, after = (replay(model, with_embeddings(model, each)).probabilities for each in (episodes, changed))
    assert np.flatnonzero((before != after).any(axis=1)).tolist() == [9, 10, 11]
    lesioned = replay(model, with_embeddings(model, episodes), edit=lambda z, rows: z)
    np.testing.assert_allclose(lesioned.probabilities, before, atol=1e-6)
