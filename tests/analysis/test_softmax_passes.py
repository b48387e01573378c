import numpy as np
import pytest
import torch

from inherited_learned.analysis.softmax_passes import AlongClasses, AlongRows


@pytest.mark.parametrize("make", [AlongClasses, AlongRows.of])
@pytest.mark.parametrize(("rows", "width", "classes"), [(1, 1, 2), (256, 4, 2), (257, 33, 5), (700, 130, 12)])
@pytest.mark.parametrize("size", [0.1, 30])  # the larger gives logits whose exponentials would overflow
def test_the_loss_gradient_and_chances_are_autograds(make, rows, width, classes, size):
    rng = np.random.default_rng(rows)
    design = np.column_stack([rng.standard_normal((rows, width - 1)), np.ones(rows)]).astype(np.float32)
    labels, counts = rng.integers(classes, size=rows), rng.integers(1, 4, size=rows).astype(np.float32)
    weights = torch.tensor(size * rng.standard_normal((classes, width)), requires_grad=True)
    logits = torch.tensor(design).double() @ weights.T
    wanted = (
        torch.nn.functional.cross_entropy(logits, torch.tensor(labels), reduction="none")
        @ torch.tensor(counts).double()
    )
    wanted.backward()
    passes = make(design, labels, counts)
    loss, gradient = passes.cross_entropy(weights.detach())
    assert loss == pytest.approx(wanted.item(), rel=1e-5, abs=1e-5)
    np.testing.assert_allclose(gradient, weights.grad, atol=2e-3)
    np.testing.assert_allclose(passes.chances(weights.detach()), logits.detach().softmax(dim=1).T, atol=2e-4)
