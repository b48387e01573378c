"""The rate network: an update beside a plain PyTorch loop, and the updates that each task needs from the command line.

Times are processor seconds on one thread. An update is of 64 flip-flop trials of 100 steps, with noise and Adam.
"""

import copy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

import inherited_learned as il
from benchmarks.calibration import row
from benchmarks.tasks import task_of
from inherited_learned.machine import reuse_freed_memory
from inherited_learned.models.rate import RateNetwork
from inherited_learned.training.loop import one_thread, update

LEAST_RATIOS = {64: 2.3, 128: 1.7, 256: 1.4}
TASKS, SEEDS, MOST_UPDATES, ROUNDS = ("flip_flop", "context", "ready_set_go"), 5, 500, 40


def plain_loss(model: RateNetwork, inputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """As one would write it, for `(time, batch, ...)`."""
    drives, x, rates = inputs @ model.weight_ih.T + model.bias, torch.zeros(inputs.shape[1], model.hidden_size), []
    rate = x.tanh()
    for drive in drives:
        x = (1 - model.alpha) * x + model.alpha * (rate @ model.weight_hh.T + drive)
        x = x + model.noise_sd * torch.randn_like(x)
        rates.append(rate := x.tanh())
    activity = torch.stack(rates)
    errors = weights * (activity @ model.weight_out.T + model.bias_out - targets).square()
    return errors.sum() / weights.sum() + model.settings.rate_penalty * activity.square().mean()


def updates_for(units: int, noise: float) -> list[tuple[RateNetwork, Callable[[], object]]]:
    """Ours and the plain one, from the same weights and on the same trials."""
    task = task_of("env=flip_flop", f"architecture.hidden_size={units}", f"architecture.noise={noise}")
    ours = task.untrained(0)
    plain, objective, optimizer = copy.deepcopy(ours), task.objective(ours), task.optimizer(ours)
    lesson, stock = next(objective.batches(0, np.random.default_rng(0))), task.optimizer(plain)
    trials = lesson.examples.batcher.episodes
    arrays = trials.observations, trials.actions, trials.weights
    by_time = [torch.from_numpy(each).view(len(trials), -1, 3).transpose(0, 1).contiguous() for each in arrays]

    def plain_update() -> None:
        stock.zero_grad()
        plain_loss(plain, *by_time).backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), task.settings.clip_norm)
        stock.step()

    return [(ours, lambda: update(objective, optimizer, lesson)), (plain, plain_update)]


def gradient_error(units: int) -> float:
    """Relative, and without noise, which the two draw differently."""
    gradients = []
    for model, step in updates_for(units, 0.0):
        step()
        gradients.append(torch.cat([each.grad.ravel() for each in model.parameters()]))
    return float((gradients[0] - gradients[1]).norm() / gradients[1].norm())


def milliseconds(units: int) -> np.ndarray:
    """The medians of ours and of the plain one, which take turns."""
    steps, times = [step for _, step in updates_for(units, 0.05)], []
    for _ in range(ROUNDS):
        for step in steps:
            began = time.process_time()
            step()
            times.append(time.process_time() - began)
    return 1000 * np.median(np.reshape(times, (ROUNDS, 2)), axis=0)


def main() -> None:
    """Print two tables, and fail if a bound is missed."""
    reuse_freed_memory()  # as a worker does; the plain loop gets it too
    missed = []
    row("Units", "Plain loop, ms", "Ours, ms", "Ratio", "Relative error of the gradient")
    row(*["---"] * 5)
    for units, least in LEAST_RATIOS.items():
        with one_thread():
            (ours, plain), error = milliseconds(units), gradient_error(units)
        row(units, f"{plain:.1f}", f"{ours:.1f}", f"{plain / ours:.1f}×", f"{error:.0e}")
        missed += [f"{units} units"] if plain / ours < least or error > 1e-4 else []
    with tempfile.TemporaryDirectory() as out:
        words = [f"env={','.join(TASKS)}", f"seed=range({SEEDS})", "analysis=none", f"output_dir={out}"]
        subprocess.run([sys.executable, "-m", "inherited_learned", "-m", *words], check=True, capture_output=True)
        results = il.load_results(out).sort_values("seed")
    print()
    row("Task", "Updates to the criterion, by seed")
    row("---", "---")
    for task in TASKS:
        needed = results[results["env"] == task]["train/updates_to_criterion"]
        row(task, ", ".join("never" if np.isnan(each) else f"{each:.0f}" for each in needed))
        missed += [task] if (needed <= MOST_UPDATES).sum() < SEEDS - 1 else []
    if missed:
        raise SystemExit(f"Short of the bound: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
