"""A probe with one hidden layer, to check that a linear reader is not what limits decoding."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from inherited_learned.analysis.design import Design
from inherited_learned.analysis.probes import inner_held_out, over_all_classes
from inherited_learned.analysis.subspaces import affine

WIDTH = 128
_BATCH = 512
_STEPS_A_CHECK = 100
_PATIENCE = 3
_MAX_CHECKS = 25
_INNER_STEPS = 10_000


@dataclass(frozen=True, eq=False)
class NonlinearProbe:
    """A fitted network from features to the logits of classes."""

    mean: np.ndarray
    basis: np.ndarray
    seen: np.ndarray
    steps: int
    network: nn.Module
    converged: bool = True  # it is stopped early on purpose

    @torch.no_grad()
    def probabilities(self, features: np.ndarray, classes: int) -> np.ndarray:
        """(steps, classes)."""
        logits = self.network(torch.from_numpy(affine(features, self.mean, self.basis, intercept=True)))
        return over_all_classes(logits.softmax(dim=1).numpy(), self.seen, classes, self.steps)


def fit_nonlinear_probe(design: Design, episodes: np.ndarray, labels: np.ndarray) -> NonlinearProbe:
    """Adam with a falling rate, stopped early on inner held-out episodes."""
    seen, labels = np.unique(labels, return_inverse=True)
    rng = np.random.default_rng(0)
    held = inner_held_out(episodes)
    fitting = np.flatnonzero(~held)
    checking = rng.permutation(np.flatnonzero(held) if held.any() else fitting)[:_INNER_STEPS]
    network = nn.Sequential(_layer(design.rows.shape[1], WIDTH, rng), nn.ReLU(), _layer(WIDTH, len(seen), rng))
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-2, weight_decay=1e-4, fused=True)

    def loss_on(steps: np.ndarray) -> torch.Tensor:
        logits = network(torch.from_numpy(design.rows[design.codes[steps]]))
        return nn.functional.cross_entropy(logits, torch.from_numpy(labels[steps]))

    best, lowest, setbacks = copy.deepcopy(network), np.inf, 0
    for _ in range(_MAX_CHECKS):
        for steps in rng.choice(fitting, (_STEPS_A_CHECK, _BATCH)):
            optimizer.zero_grad()
            loss_on(steps).backward()
            optimizer.step()
        with torch.no_grad():
            loss = loss_on(checking).item()
        if loss > lowest - 1e-3:
            setbacks += 1
            optimizer.param_groups[0]["lr"] /= 3
        if loss < lowest:
            best, lowest = copy.deepcopy(network), loss
        if setbacks > _PATIENCE:
            break
    return NonlinearProbe(design.mean, design.basis, seen, len(labels), best)


def _layer(inputs: int, outputs: int, rng: np.random.Generator) -> nn.Linear:
    """PyTorch's initialisation from our own generator: the global one is shared between threads."""
    layer = nn.utils.skip_init(nn.Linear, inputs, outputs)
    for parameter in layer.parameters():
        parameter.data.copy_(torch.from_numpy(rng.uniform(-1, 1, parameter.shape) / np.sqrt(inputs)))
    return layer
