"""The audit of 100,000 steps × 128 units beside the training of the tree's GRU; then that of ten times the steps.

The audits are of a simulated GRU, with a binary, a ten-class and a continuous label. The first has every default.
The two that test growth keep to two twins and the verdicts, on 32 units, so that a million steps take about a minute.
Arguments are overrides for the tree, such as `env.data=simulated`.
"""

import resource
import sys
import time
from collections.abc import Callable

import numpy as np
import torch
from scipy.signal import lfilter
from torch import Tensor, nn

import inherited_learned as il
from benchmarks.tasks import task_of
from inherited_learned.training.loop import one_thread

STEPS, LENGTH = 100_000, 100
MOST_GB, MOST_GROWTH = 2.0, 12.0


class Network(nn.Module):
    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.rnn, self.out = nn.GRU(12, hidden, batch_first=True), nn.Linear(hidden, 2)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.out(self.rnn(inputs)[0])


def seconds(work: Callable[[], object]) -> float:
    """Of processor time, which on one thread is the time on an idle machine."""
    started = time.process_time()
    work()
    return time.process_time() - started


def audit_seconds(steps: int, hidden: int, **options: object) -> float:
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((steps // LENGTH, LENGTH, 12), dtype=np.float32)
    traces = lfilter([0.2], [1, -0.8], inputs, axis=1)
    labels = {"binary": traces[..., 0] > 0, "ten": traces[..., 2:].argmax(axis=2), "continuous": traces[..., 1]}
    episodes = il.Episodes.from_arrays(inputs, labels=labels)
    torch.manual_seed(0)
    model = Network(hidden)
    return seconds(lambda: il.audit(model, episodes, untrained=lambda: Network(hidden), threads=1, **options))


def training_seconds(overrides: list[str]) -> tuple[float, str]:
    """From the epochs of two rounds of validation, after one that warms up."""
    task = task_of("env=tree", *overrides)
    model = task.untrained(0)
    epochs = task.train(model, task.optimizer(model), [])
    next(epochs)
    count = 2 * task.settings.validate_every
    return seconds(lambda: [next(epochs) for _ in range(count)]) / count * task.planned_epochs, task.data.source


def main(overrides: list[str]) -> None:
    ours = audit_seconds(STEPS, 128)
    gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    baseline, source = training_seconds(overrides)
    print(f"Training on {source} data {baseline:.0f} s, the audit {ours:.0f} s in {gb:.2f} GB: {ours / baseline:.2f}×")
    lean = {"twins": 2, "readout_noise": 0, "conditional": False, "window": 1, "lesion_controls": 0}
    small, large = (audit_seconds(steps, 32, **lean) for steps in (STEPS, 10 * STEPS))
    print(f"{STEPS:,} steps {small:.1f} s, {10 * STEPS:,} steps {large:.1f} s: {large / small:.1f}×")
    if ours >= baseline or gb >= MOST_GB or large > MOST_GROWTH * small:
        raise SystemExit("The audit missed a target.")


if __name__ == "__main__":
    with one_thread():
        main(sys.argv[1:])
