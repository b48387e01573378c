"""A very short run of each kind. `pinned.json` holds what release 0.1.0 made of them, and is never regenerated.

To pin a later release, call `record` with that release's package on the path, and give it a new file.
"""

import json
from pathlib import Path

from inherited_learned import load_run
from tests.helpers import LIGHT, ROOT, run_here

_MAZE = ["architecture.hidden_size=8", "train.epochs=2", "analysis.paper_probe_steps=500", *LIGHT]
_CHOICES = ["train.epochs=3", "train.epoch_steps=2", "train.batch_size=4", "architecture.hidden_size=2"]
RUNS = {
    "tree": ["env=tree", "env.data=simulated", "env.episodes=20", *_MAZE],
    "radial": ["env=radial", "encoding=random", "env.episodes=20", "env.max_steps=60", *_MAZE],
    "tmaze": ["env=tmaze", "env.length=3", "env.episodes=60", "irl.iterations=20", "irl.epochs=10", *_MAZE],
    "graph": ["env=graph", "env.edges=example", "env.data=example", "architecture=lstm", "encoding=onehot", *_MAZE],
    "bandit": ["env=bandit", "env.episodes=30", "env.trials=30", *_CHOICES],
    "choices": [
        *("env=choices", f"env.data={ROOT / 'examples/choices/simulated_trials.csv'}", "env.simulated=true"),
        *("env.participant=subject", "env.choice=key", "env.reward=won", "env.keep=onset", "env.model=q_learning"),
        *("env.folds=3", "architecture=gru", *_CHOICES),
    ],
    "arena": [
        *("env=arena", "encoding=tiles", "env.episodes=30", "architecture.hidden_size=8", "architecture.units=12"),
        *("analysis.null_draws=1", "train.epochs=1", "train.epoch_paths=20"),
    ],
}


def record(output_dir: Path, target: Path) -> None:
    runs = {kind: load_run(run_here(output_dir, *overrides)[0].path) for kind, overrides in RUNS.items()}
    pins = {
        kind: {"folder": run.path.name, "metrics": {name: float(f"{x:.6g}") for name, x in sorted(run.metrics.items())}}
        for kind, run in runs.items()
    }
    target.write_text(json.dumps(pins, indent=0) + "\n")
