"""A line attractor holds for its time constant when the map is run."""

import numpy as np
import pytest
import torch
from torch import nn

import inherited_learned as il


class Loop(nn.Module):
    def __init__(self, update):
        super().__init__()
        self.update = update

    def cell(self, x, h):
        return self.update(h + x)

    def forward(self, x):
        states = [torch.zeros_like(x[:, 0])]
        for step in x.unbind(1):
            states.append(self.cell(step, states[-1]))
        return torch.stack(states[1:], 1)


def lines_of(update, tolerance=0.01):
    episodes = il.Episodes.from_arrays(np.random.default_rng(0).normal(size=(24, 8, 2)))
    return il.fixed_points(Loop(update), episodes, layer="cell", tolerance=tolerance, starts=64).lines


def kept(update, line):
    states = torch.tensor(line.points)
    for _ in range(round(line.time_constant)):
        states = update(states)
    return np.ptp(states[:, 0].numpy()) / np.ptp(line.points[:, 0])


def along(first):
    return lambda h: torch.stack([first(h[:, 0]), h[:, 1] / 2], dim=1)


def test_a_plain_decay_keeps_the_time_constant_of_its_eigenvalue():
    update = along(lambda h: 0.992 * h)
    (line,) = lines_of(update)
    assert line.time_constant == pytest.approx(-1 / np.log(0.992))
    assert kept(update, line) == pytest.approx(1 / np.e, abs=0.01)


@pytest.mark.parametrize(("speed", "tolerance"), [(0.015, 0.01), (0.0015, 0.001)])
def test_a_drift_that_the_eigenvalues_miss_is_timed_by_running(speed, tolerance):
    """It moves towards 0 at a nearly constant speed, so that the slope is nearly 1 everywhere else."""
    update = along(lambda h: h - speed * torch.tanh(3 * h))
    (line,) = (each for each in lines_of(update, tolerance) if not each.unstable)
    assert -1 / np.log(np.median(np.abs(line.eigenvalues[:, 0]))) > 2 * line.time_constant
    assert 0.3 < kept(update, line) < 0.75


def test_a_ring_that_turns_is_not_exact():
    def ring(angle):
        turn = torch.tensor([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        return lambda h: (h * (0.5 + 0.5 / h.norm(dim=1, keepdim=True))) @ turn.to(h)

    assert [line.time_constant for line in lines_of(ring(0.0), 1e-6)] == [np.inf]
    assert [line.time_constant for line in lines_of(ring(0.004))] == pytest.approx([2 / 0.004], rel=0.1)


def test_a_models_own_autocast_and_to_do_not_matter():
    class Plain(nn.Module):
        def __init__(self):
            super().__init__()
            self.lift, self.cell = nn.Linear(2, 3), nn.GRUCell(3, 3)

        def forward(self, x):
            h = x.new_zeros(len(x), 3)
            for step in self.lift(x).unbind(1):
                h = self.cell(step, h)
            return h

    class Mixed(Plain):
        def to(self, device):
            self.device = device

        @torch.autocast("cpu", torch.bfloat16)
        def forward(self, x):
            return super().forward(x)

    torch.manual_seed(0)
    plain, mixed, episodes = Plain(), Mixed(), il.Episodes.from_arrays(torch.randn(8, 5, 2))
    mixed.load_state_dict(plain.state_dict())
    first, second = (il.fixed_points(each, episodes, input=0, starts=8).points for each in (plain, mixed))
    assert len(first) == 1 and second == pytest.approx(first)
