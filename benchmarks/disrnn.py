"""A penalised training step of the DisRNN on one core, beside the same network and batch in `disentangled-rnns`.

That library is no dependency. Install it in an environment of its own, and give that one's Python as the argument.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import torch

from inherited_learned.models.batch import Batcher
from inherited_learned.models.policies import build_model
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.config.settings import section
from inherited_learned.runs.config.tasks import TaskBuilder
from inherited_learned.training.loop import make_optimizer, one_thread, update

STEPS = 12


def measure(env: str, peer: str | None) -> str:
    settings = compose([f"env={env}", "env.episodes=200"])[0].settings
    episodes, sizes = TaskBuilder().build(settings).train, section(settings, "architecture")
    model, batch = (
        build_model("disrnn", episodes.observations.shape[1], 2, seed=0, **sizes),
        settings["train.batch_size"],
    )
    step = partial(update, model, make_optimizer(model), Batcher.of(episodes), torch.eye(2)[episodes.actions])
    ours = np.median(timeit.repeat(partial(step, np.arange(batch), None, 1.0), number=1, repeat=STEPS + 1)[1:])
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    text = f"{env}, {batch} × {episodes.lengths[0]} trials: ours {1e3 * ours:.1f} ms in {memory:.2f} GB"
    if peer is None:
        return f"{text}; no peer was given (make bench PEER=its/bin/python)"
    with tempfile.TemporaryDirectory() as scratch:
        flat = {"xs": episodes.observations, "ys": episodes.actions.astype(np.int32)[:, None]}
        by_time = {name: each.reshape(len(episodes), -1, each.shape[1]).swapaxes(0, 1) for name, each in flat.items()}
        np.savez(data := Path(scratch, "data.npz"), **by_time)
        command = [
            peer,
            "-P",
            Path(__file__).with_name("disrnn_peer.py"),
            data,
            json.dumps(sizes),
            str(batch),
            str(STEPS),
        ]
        theirs, parameters = map(float, subprocess.check_output(command).split()[-2:])
    if parameters != (own := sum(parameter.numel() for parameter in model.parameters())):
        raise SystemExit(f"The networks differ: {parameters:.0f} parameters against our {own}.")
    return f"{text}; the peer {1e3 * theirs:.0f} ms, with the same {own} parameters: {theirs / ours:.1f}×"


def main(peer: str | None = None) -> None:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with one_thread():
        for env in ("bandit", "reversal"):
            print(measure(env, peer), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
