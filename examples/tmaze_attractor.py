"""Does the T-maze's GRU hold its cue in an attractor that its untrained twins lack? The runners are simulated.

    python examples/tmaze_attractor.py [KEY=VALUE ...]

It trains three seeds, or finds them in output_dir, prints the tables of docs/findings/studies.md, and writes the first
seed's figure to tmaze_attractor.png.
"""

import sys

import numpy as np
import torch

import inherited_learned as il
from inherited_learned.envs.tmaze import LEFT, RIGHT
from inherited_learned.models.replay import replay

WAITS = (0, 30, 300, 3000)  # further steps of corridor


def turns_as_cued(model, run, wait):
    """For how many of the two cues it prefers the cued arm, if the corridor is longer by `wait` steps."""
    length, walks = run.config.env.length, []
    for cue in (0, 1):
        nodes = np.insert(np.arange(length), length // 2, [length // 2] * wait) + cue * (length + 2)
        walks.append(run.task.encoding[nodes])
    last = replay(model, il.Episodes.from_arrays(walks)).probabilities.reshape(2, length + wait, -1)[:, -1]
    return int(last[0, LEFT] > last[0, RIGHT]) + int(last[1, RIGHT] > last[1, LEFT])


def forward(model, inputs):
    """A run's network, called as any other module is."""
    return model.core(torch.relu(model.embed(inputs)).transpose(0, 1))[0].transpose(0, 1)


def main(*overrides):
    settings = {"seed": "0,1,2", "analysis": "none"} | dict(each.split("=", 1) for each in overrides)
    table = il.sweep("env=tmaze", "architecture=gru", *map("=".join, settings.items()))
    runs = [il.load_run(path) for path in table["folder"]]
    episodes, corridor = runs[0].task.validation, runs[0].task.encoding[runs[0].config.env.length // 2]
    print(f"| Seed | Stable points | Unstable points | Slowest time constant | Cues kept after {WAITS} more steps |")
    for run in runs:
        found = il.fixed_points(run.model(), episodes, input=corridor, starts=128)
        slowest = found.time_constants[found.stable].max(initial=0)
        kept = ", ".join(str(turns_as_cued(run.model(), run, wait)) for wait in WAITS)
        print(f"| {run.config.seed} | {found.stable.sum()} | {(found.unstable > 0).sum()} | {slowest:.1f} | {kept} |")
        if run is runs[0]:
            found.save("tmaze_attractor.png", colour_by="cue")
    starts = [run.model(trained=False) for run in runs]
    report = il.audit(
        [run.model() for run in runs],
        episodes,
        forward=forward,
        start=starts,
        untrained=starts,
        labels=[],
        split_by="episode",
        statistics={
            "stable points": il.statistics.stable_points(input=corridor, starts=16),
            "slowest time constant": il.statistics.slowest_time_constant(input=corridor, starts=16),
        },
    )
    print(report)
    return report


if __name__ == "__main__":
    main(*sys.argv[1:])
