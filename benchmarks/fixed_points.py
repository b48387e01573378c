"""The search for fixed points against Adam, from the same starts and to the same tolerance, in CPU time.

Adam has the settings of Golub and Sussillo's FixedPointFinder: it minimises q = ½‖h − F(h)‖² at a rate of 1.0, from
1,024 visited states plus noise, until every q is below 1e-12 or for 5,000 iterations. So that it can settle, its
rate falls by 5% whenever the mean of q has stopped falling. It also stops once no q changes any more.
"""

import time
from collections.abc import Callable

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from torch import Tensor, nn

import inherited_learned as il
from benchmarks import flip_flop
from inherited_learned.analysis.descent import Map, descend
from inherited_learned.networks.torch.copying import copy_of
from inherited_learned.training.loop import one_thread

STARTS, NOISE, LEAST_Q, MOST_ITERATIONS, SAME = 1024, 0.5, 1e-12, 5000, 1e-3
SPEED = (2 * LEAST_Q) ** 0.5


def adam(step: Map, starts: Tensor) -> tuple[Tensor, Tensor]:
    """Where it ends, and the speeds there."""
    states, before = starts.clone().requires_grad_(), torch.zeros(len(starts))
    optimizer = torch.optim.Adam([states], lr=1.0, fused=True)
    schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.95, patience=2)
    for _ in range(MOST_ITERATIONS):
        q = (step(states) - states).square().sum(dim=1) / 2
        if ((q < LEAST_Q) | (q == before)).all():
            break
        optimizer.zero_grad()
        q.mean().backward()
        optimizer.step()
        before = q.detach()
        schedule.step(before.mean().item())
    return states.detach(), (step(states) - states).detach().norm(dim=1)


def timed(work: Callable[[], object], repeats: int) -> tuple[float, object]:
    """The least CPU time, and the result."""
    times = []
    for _ in range(repeats):
        start, result = time.process_time(), work()
        times.append(time.process_time() - start)
    return min(times), result


def summary(ends: Tensor, speeds: Tensor) -> str:
    """The share of the starts that met the tolerance, and the distinct points among them."""
    points = ends[speeds < SPEED].numpy()
    return f"{len(points) / len(ends):.0%}, {connected_components(cdist(points, points) < SAME)[0]}"


def compare(name: str, rnn: nn.RNNBase, episodes: il.Episodes, repeats: int) -> None:
    """Print one row. Adam runs in float32, as that tool does, and ours in float64."""

    def map_of(core: nn.Module) -> Map:
        core.requires_grad_(False)
        return lambda h: core(h.new_zeros(len(h), 1, core.input_size), h[None])[1][0]

    whole, found = timed(lambda: il.fixed_points(rnn, episodes), repeats)
    rng = np.random.default_rng(0)
    starts = torch.from_numpy(rng.choice(found.visited, STARTS) + rng.normal(0, NOISE, (STARTS, rnn.hidden_size)))
    single, double = map_of(copy_of(rnn)), map_of(copy_of(rnn).double())
    theirs, by_adam = timed(lambda: adam(single, starts.float()), repeats)
    ours, by_us = timed(lambda: descend(double, starts, SPEED), repeats)
    cells = f"{theirs:.2f}", summary(*by_adam), f"{ours:.3f}", summary(*by_us), f"{theirs / ours:.1f}×", f"{whole:.2f}"
    print(f"| {name} | {' | '.join(cells)} | {len(found.points)} ({found.stable.sum()}) |", flush=True)


def main() -> None:
    """Print the table of docs/speed.md."""
    print("| Network | Adam, s | Converged, points | Ours, s | Converged, points | Speed-up ", end="")
    print("| `fixed_points`, s | Points (stable) |\n" + "|---" * 8 + "|")
    doubling = nn.RNN(3, 3, bias=False, batch_first=True)
    doubling.load_state_dict({"weight_ih_l0": torch.eye(3), "weight_hh_l0": 2 * torch.eye(3)})
    compare("h′ = tanh(2h), 3 units", doubling, flip_flop.episodes(), 3)
    for core, units in ((nn.GRU, 16), (nn.RNN, 64)):
        model = flip_flop.trained(core, units, lr=0.02 if core is nn.GRU else 0.01)
        compare(f"Flip-flop, {core.__name__} of {units} units", model.rnn, flip_flop.episodes(), 1)


if __name__ == "__main__":
    with one_thread():
        main()
