"""Whether the DisRNN's own loss prefers the actor-critic's variables to the mixtures that it finds by itself.

    python -m benchmarks.disrnn_taught OUTPUT_DIR

For each finished run of `env=bandit env.agent=actor_critic` at the default settings, the same network is trained
again. Before that, two of its latents are taught the agent's variables. Both are then scored by the penalised loss.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from inherited_learned.analysis.latents import correlations, matched
from inherited_learned.envs.choice_dataset import trials_of
from inherited_learned.models.batch import Batcher
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.replay import replay
from inherited_learned.runs.load import StoredRun
from inherited_learned.runs.storage.folder import run_folders
from inherited_learned.tasks.choices.training import ChoiceObjective, Phase
from inherited_learned.training.loop import make_optimizer, one_thread, train

LESSONS, EPOCHS = 600, 30


def taught(run: StoredRun) -> DisRNN:
    """The first two latents learn the agent's variables, and the rest zero. The usual training follows, unguided."""
    model, batcher, rng = run.model(trained=False), Batcher.of(run.task.train), np.random.default_rng(0)
    variables = run.kind.agent.replay(trials_of(run.task.train), 2).variables
    wanted = torch.zeros(len(variables), model.hidden_size)
    wanted[:, :2] = torch.from_numpy((variables - variables.mean(axis=0)) / variables.std(axis=0) / 2)
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
    for chosen in rng.integers(len(batcher.episodes), size=(LESSONS, 32)):
        batch = batcher.batch(chosen)
        optimizer.zero_grad()
        (model(batch).states - wanted[batch.rows]).square().mean().backward()
        optimizer.step()
    phase = Phase(range(EPOCHS), run.params["train.lr"], lambda: run.task.train)
    objective = ChoiceObjective(model, run.kind.settings, [phase], run.task.validation)
    list(train(objective, make_optimizer(model), seed=run.params["seed"]))
    return model


@torch.no_grad()
def described(model: DisRNN, run: StoredRun) -> str:
    """The loss on all the training episodes, with noise, and the held-out correlations."""
    fitted, held_out = run.task.train, run.task.validation
    batch = Batcher.of(fitted).batch(np.arange(len(fitted)))
    torch.manual_seed(0)
    trace, penalty = model.train().penalised(batch)
    choices = torch.nn.functional.cross_entropy(trace.logits, torch.from_numpy(fitted.actions)[batch.rows])
    variables = run.kind.agent.replay(trials_of(held_out), 2).variables
    opened = replay(model, held_out).states[:, model.order[: model.open_latents]]
    r = matched(correlations(opened, dict(zip(("value", "preference"), variables.T, strict=True))))
    cost = penalty / fitted.steps
    return f"loss {choices + cost:.4f} = {choices:.4f} + {cost:.4f} nats, {model.open_latents} open, |r| {r.round(3)}"


def main(output_dir: str) -> None:
    """Print two lines for each run."""
    for run in map(StoredRun, run_folders(Path(output_dir))):
        is_default = run.params["train.epochs"] == EPOCHS and not run.params.get("architecture.penalty_path")
        if run.params.get("env.agent") == "actor_critic" and is_default:
            with one_thread():
                print(f"{run.name}\n  by itself: {described(run.model(), run)}", flush=True)
                print(f"  taught:    {described(taught(run), run)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
