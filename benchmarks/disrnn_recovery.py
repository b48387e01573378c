"""Whether `disentangled-rnns` recovers the actor-critic, from the data and sizes of `sweeps=recovery`.

    python -m benchmarks.disrnn_recovery PEER_PYTHON UPDATES SEED...

That library is no dependency. Install it in an environment of its own, and give that one's Python.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import softmax

from benchmarks.disrnn import PEER, by_time
from inherited_learned.analysis.latents import correlations, matched
from inherited_learned.components.component import Component
from inherited_learned.envs.choice_dataset import trials_of
from inherited_learned.envs.stepwise import agent_of
from inherited_learned.models.disrnn import OPEN_BELOW
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.config.settings import section
from inherited_learned.runs.config.tasks import TaskBuilder
from inherited_learned.tasks.choices.training import likelihood


def main(peer: str, updates: str, *seeds: str) -> None:
    """Print one line for each seed."""
    settings = compose(["env=bandit", "env.agent=actor_critic"])[0].settings
    task, sizes = TaskBuilder().build(settings), json.dumps(section(settings, "architecture"))
    train, held_out = task.train, task.validation
    agent = agent_of(Component.of(settings, "env.agent", "cognitive"))
    truth = agent.replay(trials_of(held_out), 2)
    variables = dict(zip(agent.variable_names(2), truth.variables.T, strict=True))
    for seed in seeds:
        with tempfile.TemporaryDirectory() as scratch:
            np.savez(
                data := Path(scratch, "data.npz"),
                xs=by_time(train.observations, train),
                ys=by_time(train.actions.astype(np.int32), train),
                held_xs=by_time(held_out.observations, held_out),
            )
            subprocess.run([peer, "-P", PEER, "fit", data, sizes, seed, updates], check=True)
            found = dict(np.load(data))
        logits, states = (found[name].swapaxes(0, 1).reshape(held_out.steps, -1) for name in ("logits", "states"))
        opened = states[:, found["sigma"] < OPEN_BELOW]
        gap = likelihood(truth.probabilities, held_out) - likelihood(softmax(logits.astype(float), axis=1), held_out)
        alone = dict(zip(variables, matched(correlations(opened, variables)).round(3).tolist(), strict=True))
        residuals = np.linalg.lstsq(np.column_stack([opened, np.ones(len(opened))]), truth.variables)[1]
        together = np.sqrt(1 - residuals / len(opened) / truth.variables.var(axis=0)).round(3)
        print(f"seed {seed}: gap {gap:.4f}, sigmas {np.sort(found['sigma']).round(3)}, |r| {alone}, jointly {together}")


if __name__ == "__main__":
    main(*sys.argv[1:])
