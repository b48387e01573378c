import numpy as np
import pytest
import torch

from inherited_learned.envs.arena import ArenaDataset, cell_codes
from inherited_learned.kernels.arena import drop
from inherited_learned.models.banino import BaninoNetwork
from inherited_learned.models.banino_fused import set_gradients
from inherited_learned.models.fused import draw_seed
from inherited_learned.models.seeding import seeded
from inherited_learned.tasks.arena.path_integration import PathIntegration, PathSettings, RMSProp, validate
from inherited_learned.training.loop import train


def build_banino(features, *, seed, **options):
    with seeded(seed):
        return BaninoNetwork(features, **options)


def test_the_optimiser_follows_tensorflows_rule():
    weight = torch.zeros(4, dtype=torch.float64)
    optimizer, square, momentum, wanted = RMSProp([weight], lr=0.1), np.ones(4), 0, 0
    for gradient in np.random.default_rng(0).normal(0, 1e-5, size=(300, 4)):
        weight.grad = torch.from_numpy(gradient)
        optimizer.step()
        square = 0.9 * square + 0.1 * gradient**2
        momentum = 0.9 * momentum + 0.1 * gradient / np.sqrt(square + 1e-10)
        wanted = wanted - momentum
    np.testing.assert_allclose(weight, wanted)


def test_the_network_has_the_published_size_and_initialisation():
    model = build_banino(3, seed=0, hidden_size=128, units=512, dropout=0.5)
    sizes = [2 * 269 * 128, 4 * 128 * (3 + 128 + 1), 128 * 512, 513 * 268]
    assert sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad) == sum(sizes)
    assert model.head.weight.std().item() == pytest.approx(0.8796 / 512**0.5, rel=0.01)  # a normal cut at two SDs
    assert (model.core.bias_ih_l0 + model.core.bias_hh_l0).view(4, -1).mean(dim=1).tolist() == [0, 1, 0, 0]


def test_loss_and_position_error_fall():
    """On tiles, and at a thousand times the published rate, so that seconds are enough."""
    task, model = ArenaDataset(50, 0, 4, 8, (0,)), build_banino(8, seed=0, hidden_size=16, units=16, dropout=0.1)
    before, settings = validate(model, task), PathSettings(epochs=1, epoch_paths=600, batch_size=2, lr=1e-2)
    (after,) = train(PathIntegration(model, settings, task), RMSProp(model.parameters(), settings.lr), seed=0)
    assert before["loss_bits"] == pytest.approx(np.log2(256 * 12), abs=0.3)
    assert after["val/loss_bits"] < before["loss_bits"] - 1
    assert after["val/position_error_m"] < 0.85 * before["position_error_m"]


def gradients(model):
    return {name: parameter.grad.clone() for name, parameter in model.named_parameters() if parameter.requires_grad}


@pytest.mark.parametrize(("precision", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.02)])
@pytest.mark.parametrize("rate", [0.0, 0.5])
def test_the_compiled_gradients_are_pytorchs(precision, tolerance, rate):
    task, model = ArenaDataset(3, 0), build_banino(3, seed=0, hidden_size=64, units=24, dropout=rate)
    inputs, codes = task.inputs(task.paths), torch.from_numpy(cell_codes(*task.paths))
    with seeded(1):
        found = set_gradients(model, inputs, task.paths, precision), gradients(model)
    with seeded(1):
        drop(kept := np.ones(100 * 3 * 24, dtype=np.int32), rate, draw_seed())
    mask = torch.from_numpy(kept).view(100, 3, 24).transpose(0, 1) / (1 - rate)
    assert kept.mean() == pytest.approx(1 - rate, abs=0.02)
    model.zero_grad()
    model.dropout.register_forward_hook(lambda module, given, dropped: given[0] * mask)
    loss = -(codes[:, 1:] * model(torch.from_numpy(inputs), codes[:, 0])).sum(dim=2).mean(dim=1)
    loss.mean().backward()
    assert found[0] == pytest.approx(loss.sum().item(), rel=tolerance / 10)
    for name, wanted in gradients(model).items():
        assert (found[1][name] - wanted).norm() < tolerance * wanted.norm(), name


def test_the_compiled_optimiser_takes_the_same_steps():
    weights = torch.ones(2, 37)
    optimizers = [RMSProp([row], 0.01, 1e-5, fused=fused) for row, fused in zip(weights, (False, True), strict=True)]
    for gradient in torch.from_numpy(np.random.default_rng(0).normal(0, 1e-5, size=(300, 37))).float():
        for optimizer in optimizers:
            optimizer.param_groups[0]["params"][0].grad = gradient
            optimizer.step()
    assert (weights[0] - 1).abs().min() > 0.1
    torch.testing.assert_close(weights[0], weights[1])
