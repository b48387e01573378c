"""One training epoch on the tree, on one thread: our loop beside stock `nn.GRU`, padded and packed.

Arguments are overrides, such as `env.data=simulated` or `architecture.hidden_size=32`.
"""

import copy
import sys
import time
from collections.abc import Iterator

import numpy as np
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_sequence

from inherited_learned.data.episodes import Episodes
from inherited_learned.models.policies import Policy, build_policy
from inherited_learned.runs.compose import compose
from inherited_learned.runs.schema import section
from inherited_learned.runs.tasks import TaskBuilder
from inherited_learned.training.loop import TrainSettings, make_optimizer, one_thread, train
from inherited_learned.training.targets import soft_targets

ROUNDS = 3


def stock_epochs(model: Policy, chunks: Episodes, targets: np.ndarray, *, packed: bool) -> Iterator[float]:
    """Yields each epoch's loss in bits. The batches are those of our loop with seed 0."""
    inputs, wanted = (torch.from_numpy(flat).split(chunks.lengths.tolist()) for flat in (chunks.observations, targets))
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-4, fused=True)
    for epoch in range(200):
        rng, total = np.random.default_rng([0, epoch]), 0.0
        rng.integers(2**62)
        for chosen in torch.from_numpy(rng.permutation(len(chunks))).split(64):
            x, y = (pad_sequence([pieces[i] for i in chosen]) for pieces in (inputs, wanted))
            if packed:
                x, y = (pack_padded_sequence(z, chunks.lengths[chosen], enforce_sorted=False) for z in (x, y))
                states, y = model.core(x._replace(data=model.embed(x.data).relu()))[0].data, y.data
            else:
                states = model.core(model.embed(x).relu())[0]
            loss = -(y * model.head(torch.nn.functional.dropout(states, model.dropout)).log_softmax(-1)).sum()
            optimizer.zero_grad()
            (loss / y.sum()).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            total += loss.item()
        yield total / chunks.steps / np.log(2)


def main(overrides: list[str]) -> None:
    settings = compose(["env=tree", *overrides])[0].settings
    task, defaults = TaskBuilder().build(settings), TrainSettings()
    targets = soft_targets(task.train, settings["target"], (task.maze.nodes, task.maze.actions))
    sizes, chunks = (task.encoding.shape[1], task.maze.actions), defaults.sequences(task.train)
    model = build_policy("gru", *sizes, seed=settings["seed"], **section(settings, "architecture"))
    model.fused = settings["train.fused"]
    loops = {
        name: stock_epochs(copy.deepcopy(model), chunks, targets, packed=name == "packed")
        for name in ("padded", "packed")
    }
    ours = train(model, make_optimizer(model), task.train, targets, task.validation, defaults, seed=0)
    loops["ours"] = (metrics["train/loss_bits"] for metrics in ours)
    losses = [next(loop) for loop in loops.values()]  # this epoch also warms up
    if np.ptp(losses) > 2e-3:  # only the dropout masks differ
        raise SystemExit(f"The first epoch's losses differ: {losses}")
    times: dict[str, list[float]] = {name: [] for name in loops}
    for _ in range(ROUNDS):
        for name, loop in loops.items():
            epochs = defaults.validate_every if name == "ours" else 1  # ours pays for its share of validation
            started = time.perf_counter()
            for _ in range(epochs):
                next(loop)
            times[name].append((time.perf_counter() - started) / epochs)
    padded, packed, fused = (float(np.median(values)) for values in times.values())
    print(
        f"d = {model.hidden_size}, {chunks.steps} decisions of {task.source} data: padded {padded:.2f} s, "
        f"packed {packed:.2f} s, ours {fused:.2f} s: {min(padded, packed) / fused:.1f}×"
    )


if __name__ == "__main__":
    with one_thread():
        main(sys.argv[1:])
