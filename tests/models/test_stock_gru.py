import pytest
import torch
from torch import nn

from inherited_learned import InputError
from inherited_learned.models import stock_gru
from inherited_learned.models.stock_gru import CompiledGRUs


def results(gru, inputs, initial):
    states, last = gru(inputs, initial)
    loss = states.relu_().square().sum() + last.sin().sum()  # in place, as a user's network may work
    return states, last, *torch.autograd.grad(loss, [inputs, initial, *gru.parameters()])


@pytest.mark.parametrize(
    ("options", "is_compiled"),
    [
        ({}, True),
        ({"batch_first": True}, True),
        ({"num_layers": 2}, False),
        ({"bidirectional": True}, False),
        ({"num_layers": 2, "bias": False}, False),
    ],
)
def test_a_users_gru_gives_pytorchs_states_and_gradients(options, is_compiled, monkeypatch):
    torch.manual_seed(0)
    gru, calls, scan = nn.GRU(3, 50, **options), [], stock_gru.gru_scan
    monkeypatch.setattr(stock_gru, "gru_scan", lambda *given: calls.append(1) or scan(*given))
    layers, batch = gru.num_layers * (1 + gru.bidirectional), 4 if gru.batch_first else 7
    given = torch.randn(4, 7, 3, requires_grad=True), torch.randn(layers, batch, 50, requires_grad=True)
    with CompiledGRUs():
        found = results(gru, *given)
    torch.testing.assert_close(found, results(gru, *given), atol=1e-4, rtol=1e-4)
    assert bool(calls) == is_compiled


def test_a_penalty_on_a_gradient_is_refused_and_not_lost():
    inputs = torch.randn(4, 7, 3, requires_grad=True)
    with CompiledGRUs():
        states = nn.GRU(3, 8)(inputs)[0]
    with pytest.raises(InputError, match=r"train\.fused=false"):
        torch.autograd.grad(states.sum(), inputs, create_graph=True)
