"""The positive control for grid cells: the box's network, scored as the arena's is, and audited."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import torch

from inherited_learned.analysis.findings import Findings, stream
from inherited_learned.auditing.audit import audit
from inherited_learned.auditing.report.report import Report
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs import arena, box
from inherited_learned.models.distance_rnn import DistanceRNN
from inherited_learned.tasks.arena.study.study import NULL_TILES, GridSettings, score_units

_TWINS = 3


def control_steps(
    models: Mapping[str, DistanceRNN], task: box.BoxDataset, settings: GridSettings, run_seed: int
) -> dict[str, Callable[[], Findings]]:
    """By name: the rate maps and grid scores of each stage's network."""

    @torch.no_grad()
    def units(stage: str) -> Findings:
        walks = torch.from_numpy(task.walks).float()
        states = _forward(models[stage], walks.diff(dim=1), walks[:, 0]).flatten(0, 1).numpy()
        position = task.episodes.labels["position"] * (arena.HALF_SIDE / box.HALF_SIDE)
        rng = stream(settings.seed, f"null {run_seed}")
        return score_units(stage, position, states, np.eye(states.shape[1]), NULL_TILES, settings, rng)

    return {f"grid-{stage}": partial(units, stage) for stage in models}


def audit_control(
    trained: DistanceRNN,
    untrained: DistanceRNN,
    make_twin: Callable[[int], DistanceRNN],
    task: box.BoxDataset,
    *,
    title: str,
    seed: int = 0,
    statistics: Mapping[str, Any] | None = None,
) -> Report:
    """Of the statistics; or, with none, of the position. The states are the network's only output, so no lesions."""
    seeds = count(2**20 + seed)  # far from the seeds of runs
    return audit(
        trained,
        task.episodes,
        **control_keywords(task.episodes),
        start=untrained,
        untrained=[untrained, lambda: make_twin(next(seeds))],
        twins=_TWINS,
        labels=[] if statistics else ["position"],
        statistics=statistics,
        conditional=False,
        title=title,
        seed=seed,
        progress=False,
        threads=1,  # a run shares out its cores among its steps
    )


def control_keywords(episodes: Episodes) -> dict[str, Any]:
    """How `audit` runs the network on some of the box's walks."""
    return {"layer": "step", "forward": _forward, "initial_state": episodes.initial_state, "lesion_controls": 0}


def _forward(model: DistanceRNN, moves: torch.Tensor, start: torch.Tensor) -> torch.Tensor:
    return model(moves, start)[:, 1:]
