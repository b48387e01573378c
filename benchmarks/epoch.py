"""An epoch of a real run on the tree, with its validation, checkpoints and log, beside stock PyTorch on one thread.

Arguments are overrides, such as `env.data=simulated`. With `architecture=...` among them, only that one is timed.
"""

import contextlib
import logging
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.stock import BASELINES, stock_epochs
from inherited_learned.kernels.arithmetic import multiply
from inherited_learned.machine import reuse_freed_memory
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.launch.execute import execute
from inherited_learned.runs.launch.plan import plan
from inherited_learned.runs.launch.resources import Threads
from inherited_learned.runs.load import StoredRun
from inherited_learned.runs.storage.folder import RunFolder, State
from inherited_learned.training.loop import one_thread
from inherited_learned.training.targets import soft_targets

CASES = [("gru", 128), ("gru", 32), ("lstm", 64), ("mingru", 64), ("gtrxl", 64)]
ROUNDS, EPOCHS_A_ROUND = 3, 5  # a round has one validation
_SQUARES = {"gru": 4, "lstm": 5, "mingru": 1, "gtrxl": 38}  # a step's products with weights, in units of d²


class TakingTurns:
    """A run's monitor, which gives each baseline one epoch after every round of ours."""

    def __init__(self, folder: RunFolder, baselines: dict[str, Iterator[float]]) -> None:
        self.folder, self.baselines, self.epochs, self.started = folder, baselines, 0, 0.0
        self.times: dict[str, list[float]] = {name: [] for name in ("ours", *baselines)}
        self.first_losses, self.reported = dict[str, float](), 0.0

    def report(self, progress: float, detail: str) -> None:
        self.epochs += 1
        if time.monotonic() - self.reported >= 1:  # as a worker does
            self.folder.set_state(State("running", progress, detail))
            self.reported = time.monotonic()
        if self.epochs % EPOCHS_A_ROUND == 1 and detail.startswith("epoch"):
            if self.epochs > 1:  # the first epoch compiles
                self.times["ours"].append((time.perf_counter() - self.started) / EPOCHS_A_ROUND)
            if len(self.times["ours"]) == ROUNDS:
                raise StopIteration
            for name, loop in self.baselines.items():
                started, loss = time.perf_counter(), next(loop)
                self.times[name].append(time.perf_counter() - started)
                if self.epochs == 1:
                    self.first_losses[name] = loss
            self.started = time.perf_counter()

    def wants_checkpoint(self) -> bool:
        return self.epochs == 1  # which also saves the first loss

    def at_safe_point(self) -> None:
        pass


def peak() -> float:
    """Multiply-adds a second: the best of PyTorch, NumPy and our own product."""
    a, b, c = torch.rand(3, 512, 512)
    small = torch.rand(96, 128).numpy(), torch.rand(128, 128).numpy(), torch.empty(96, 128).numpy(), False
    work = {partial(torch.mm, a, b, out=c): 512**3, partial(np.dot, a.numpy(), b.numpy()): 512**3}
    work[partial(multiply, *small)] = 96 * 128**2
    return max(size * 5 / min(timeit.repeat(product, number=5, repeat=20)) for product, size in work.items())


def measure(overrides: list[str], scratch: str) -> str:
    (entry,) = plan(compose(["env=tree", "analysis=none", "device=cpu", f"output_dir={scratch}", *overrides]))
    entry.prepare(force=False)
    run = StoredRun(entry.run.folder)
    task, name, seed = run.task, run.params["architecture"], run.params["seed"]
    targets, chunks = (
        soft_targets(task.train, run.params["target"], task.maze.transitions.shape),
        task.train.chunked(200),
    )
    loops = {c.__name__: stock_epochs(run.kind.untrained(seed), c, chunks, targets, seed) for c in BASELINES[name]}
    monitor = TakingTurns(run.folder, loops)
    with contextlib.suppress(StopIteration):
        execute(entry.run, monitor, Threads(1))
    losses = [run.folder.curves()[0]["train/loss_bits"], *monitor.first_losses.values()]
    if np.ptp(losses) > 2e-3:  # only the dropout masks differ
        raise SystemExit(f"The first epoch's losses differ: {losses}")
    ours, *stock = (float(np.median(values)) for values in monitor.times.values())
    d, best = run.params["architecture.hidden_size"], peak()
    share = 3 * _SQUARES[name] * d**2 * chunks.steps / ours / best
    baselines = ", ".join(f"{label} {seconds:.2f} s" for label, seconds in zip(loops, stock, strict=True))
    return (
        f"{name}, d = {d}, {chunks.steps} decisions of {task.source} data: {baselines}, ours {ours:.3f} s: "
        f"{min(stock) / ours:.1f}×, at {share:.0%} of the peak of {2 * best / 1e9:.0f} GFLOP/s"
    )


def main(overrides: list[str]) -> None:
    chosen = any(word.startswith("architecture") for word in overrides)
    cases = [[]] if chosen else [[f"architecture={name}", f"architecture.hidden_size={d}"] for name, d in CASES]
    reuse_freed_memory()  # as a worker does; the baselines get it too
    with tempfile.TemporaryDirectory() as scratch, one_thread():
        logging.basicConfig(filename=Path(scratch, "log"), level=logging.INFO)
        for case in cases:
            print("-", measure([*case, *overrides], scratch), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
