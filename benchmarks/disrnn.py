"""A penalised training step of each DisRNN on one core, beside the same network and batch in `disentangled-rnns`.

That library is no dependency. Install it in an environment of its own, and give that one's Python as the argument.
Both are timed in processor seconds.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from inherited_learned.data.episodes import Episodes
from inherited_learned.models.policies import build_model
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.config.settings import section
from inherited_learned.runs.config.tasks import TaskBuilder
from inherited_learned.tasks.choices.signals import Signal, outcomes_of
from inherited_learned.tasks.choices.training import Personalised
from inherited_learned.training.loop import make_optimizer, one_thread, update
from inherited_learned.training.settings import TrainSettings
from inherited_learned.training.supervised import Supervised

PEER = Path(__file__).with_name("disrnn_peer.py")
STEPS, SUBJECTS = 12, 9
CASES = (("bandit", "plain"), ("bandit", "embeddings"), ("bandit", "signal"), ("reversal", "plain"))


def by_time(flat: np.ndarray, episodes: Episodes) -> np.ndarray:
    """(time, episodes, columns) of episodes that are all of one length."""
    return flat.reshape(len(episodes), episodes.lengths[0], -1).swapaxes(0, 1)


def measure(env: str, kind: str, peer: str | None) -> str:
    """The participants and the signal are made up, since a step costs the same whatever they are."""
    settings = compose([f"env={env}", "env.episodes=200"])[0].settings
    task, sizes, batch = TaskBuilder().build(settings), section(settings, "architecture"), settings["train.batch_size"]
    episodes, sizes = task.train, sizes | {"subject_size": 2 if kind == "embeddings" else None}
    model = trained = build_model("disrnn", episodes.observations.shape[1], 2, seed=0, **sizes)
    flat = {"xs": episodes.observations, "ys": episodes.actions.astype(np.int32)}
    if kind == "embeddings":
        owners = np.arange(len(episodes)) % SUBJECTS
        episodes, flat["subjects"] = replace(episodes, groups=owners.astype(str)), owners[episodes.episode_index]
        model.add_subjects(np.unique(episodes.groups).tolist())
        trained = Personalised(model, episodes, None)
    if kind == "signal":
        flat["signal"] = np.random.default_rng(0).standard_normal(episodes.steps, np.float32)
        model.add_signal_head(2)
        trained = Personalised(model, episodes, Signal(outcomes_of(episodes, task.coding), flat["signal"]))
    objective, optimizer = (
        Supervised(trained, TrainSettings(batch_size=batch), episodes, episodes),
        make_optimizer(model),
    )
    lesson = next(objective.batches(0, np.random.default_rng(0)))
    timer = timeit.Timer(partial(update, objective, optimizer, lesson), timer=time.process_time)
    ours = np.median(timer.repeat(number=1, repeat=STEPS + 1)[1:])
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    text = f"{env}, {kind}, {batch} × {episodes.lengths[0]} trials: ours {1e3 * ours:.1f} ms in {memory:.2f} GB"
    if peer is None:
        return f"{text}; no peer was given (pass its bin/python as the argument)"
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(data := Path(scratch, "data.npz"), **{name: by_time(each, episodes) for name, each in flat.items()})
        command = [peer, "-P", PEER, "time", data, json.dumps(sizes), str(batch), str(STEPS)]
        theirs, parameters = map(float, subprocess.check_output(command).split()[-2:])
    if parameters != (own := sum(parameter.numel() for parameter in model.parameters())):
        raise SystemExit(f"The networks differ: {parameters:.0f} parameters against our {own}.")
    return f"{text}; the peer {1e3 * theirs:.0f} ms, with the same {own} parameters: {theirs / ours:.1f}×"


def main(peer: str | None = None) -> None:
    """Print one line for each network."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with one_thread():
        for env, kind in CASES:
            print(measure(env, kind, peer), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
