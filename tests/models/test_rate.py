import numpy as np
import pytest
import torch

import inherited_learned as il
from inherited_learned.models.batch import Batcher
from inherited_learned.models.policies import build_model
from inherited_learned.models.replay import replay
from tests.helpers import random_episodes

LENGTHS = [9, 1, 14, 9, 3]
EPISODES = random_episodes(np.random.default_rng(0), LENGTHS)
BATCH = Batcher.of(EPISODES).batch(np.arange(5))
FORMS = {
    "plain": {"hidden_size": 32},
    "odd width": {"hidden_size": 37, "nonlinearity": "relu", "weight_l1": 0.3, "weight_l2": 0.2, "tau": 2},
    "dale": {"hidden_size": 20, "dale": True, "positive_inputs": True, "excitatory_readout": True},
    "low rank": {"hidden_size": 40, "rank": 2, "tau": 1},
}


def rate(seed=0, **keys):
    return build_model("rate", 5, 3, seed=seed, **keys)


def by_the_equation(model, carry, noise=None):
    """One sequence and one step at a time, in the batch's packed order."""
    (u, w, c), alpha = model.weights(), 1 / model.settings.tau
    f = torch.relu if model.settings.is_relu else torch.tanh
    current, states, row = list(carry), [], 0
    for count in BATCH.sizes:
        for at in range(count):
            drive = w @ f(current[at]) + u @ BATCH.table[BATCH.codes[row]] + model.bias
            current[at] = (1 - alpha) * current[at] + alpha * drive + (0 if noise is None else noise[row])
            states.append(current[at])
            row += 1
    x, keys = torch.stack(states), model.settings
    penalty = keys.rate_penalty * f(x).square().mean() + (keys.weight_l1 * w.abs() + keys.weight_l2 * w**2).mean()
    return (x, f(x) @ c.T + model.bias_out, torch.stack(current)), penalty * len(x)


def gradients(model, carry, trace, penalty, parts):
    loss = penalty + sum(trace[at].sin().sum() for at in parts)
    return torch.autograd.grad(loss, [carry, *model.parameters()], allow_unused=True, materialize_grads=True)


@pytest.mark.parametrize("parts", [(0, 1, 2), (1,), (0,)])
@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_outputs_and_gradients_follow_the_equation(form, fused, parts):
    model = rate(noise=0, rate_penalty=0.1, **FORMS[form])
    model.fused = fused
    torch.nn.init.normal_(model.bias)
    carry = torch.randn(5, model.hidden_size, requires_grad=True)
    found, wanted = model.penalised(BATCH, carry), by_the_equation(model, carry)
    torch.testing.assert_close((*found[0], found[1]), (*wanted[0], wanted[1]), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(
        gradients(model, carry, *found, parts), gradients(model, carry, *wanted, parts), atol=2e-3, rtol=1e-3
    )


def test_with_noise_the_gradient_is_that_of_the_noise_which_was_drawn():
    model, carry = rate(noise=0.5, hidden_size=20), torch.zeros(5, 20, requires_grad=True)
    found = model.penalised(BATCH, carry)
    with torch.no_grad():
        noise = torch.zeros_like(found[0].states)
        for end in BATCH.sizes.cumsum():  # each round gets one more time right
            noise[:end] += (found[0].states - by_the_equation(model, carry, noise)[0][0])[:end]
    assert noise.std() == pytest.approx(0.5 * (2 / 5) ** 0.5, rel=0.1)
    wanted = gradients(model, carry, *by_the_equation(model, carry, noise), (1,))
    torch.testing.assert_close(gradients(model, carry, *found, (1,)), wanted, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("fused", [True, False])
def test_an_unconnected_units_spread_has_its_closed_form_and_units_are_independent(fused):
    model, quiet = rate(gain=0, noise=0.3, tau=4, hidden_size=8), il.Episodes.from_arrays(np.zeros((200, 120, 5)))
    model.fused = fused
    batch = Batcher.of(quiet).batch(np.arange(200))
    late = model.eval()(batch).states.detach().numpy()[20 * 200 :]
    assert late.std() == pytest.approx(0.3 / (1 - 1 / 8) ** 0.5, rel=0.02)
    assert np.abs(np.corrcoef(late.T) - np.eye(8)).max() < 0.06
    assert np.corrcoef(late[200:].ravel(), late[:-200].ravel())[0, 1] == pytest.approx(0.75, abs=0.01)
    np.testing.assert_array_equal(replay(model, quiet).states, replay(model, quiet).states)
    model.silence()
    assert not replay(model, quiet).states.any()


def radius(weights):
    return np.abs(np.linalg.eigvals(weights.detach().numpy())).max()


def test_the_gain_is_the_spectral_radius():
    assert radius(rate(hidden_size=400, gain=1.5).weights().recurrent) == pytest.approx(1.5, rel=0.07)
    assert radius(rate(dale=True, gain=0.7).weights().recurrent) == pytest.approx(0.7, rel=1e-4)


def test_constraints_hold_whatever_the_parameters():
    dale, low = rate(**FORMS["dale"]), rate(**FORMS["low rank"])
    assert dale.weights().recurrent.sum(dim=1).abs().max() < 1e-5
    for parameter in (*dale.parameters(), *low.parameters()):
        torch.nn.init.normal_(parameter)
    u, w, c = dale.weights()
    assert w[:, :16].min() == w[:, 16:].max() == w.diag().abs().max() == 0 and u.min() > 0
    assert c[:, :16].all() and not c[:, 16:].any()
    assert torch.linalg.matrix_rank(low.weights().recurrent) == 2


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"dale": True, "rank": 1}, "do not go together"),
        ({"dale": True, "nonlinearity": "tanh"}, "must not be negative"),
        ({"dale": True, "hidden_size": 4}, "excitatory_share"),
        ({"rank": 65}, "exceeds"),
        ({"rank": 1, "gain": 0}, "gain"),
        ({"excitatory_readout": True}, "needs"),
        ({"tau": 0.5}, "tau"),
    ],
)
def test_keys_that_cannot_work_are_refused(keys, named):
    with pytest.raises(il.InputError, match=named):
        rate(**keys)
