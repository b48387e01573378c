"""The audit of the arena's network, which every full run that trains it carries."""

from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

import numpy as np
import torch

from inherited_learned.auditing.audit import audit
from inherited_learned.auditing.report.report import Report
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.arena import PLACE_CELLS, PLACE_CENTRES, ArenaDataset, cell_codes
from inherited_learned.models.banino import BaninoNetwork

_PATHS = 200


def audit_integrator(
    trained: BaninoNetwork,
    untrained: BaninoNetwork,
    make_twin: Callable[[int], BaninoNetwork],
    task: ArenaDataset,
    *,
    title: str,
    seed: int = 0,
    statistics: Mapping[str, Any] | None = None,
) -> Report:
    """Position and heading in the LSTM's output. The input baselines are told where each path starts, as it is."""
    episodes, seeds = task.episodes.select(np.arange(min(task.count, _PATHS))), count(2**20 + seed)  # unlike a run's
    return audit(
        trained,
        episodes,
        **integrator_keywords(episodes),
        start=untrained,
        untrained=[untrained, lambda: make_twin(next(seeds))],
        twins=3,
        lesion_controls=3,
        conditional=False,
        statistics=statistics,
        title=title,
        seed=seed,
        progress=False,
        threads=1,  # a run shares out its cores among its steps
    )


def integrator_keywords(episodes: Episodes) -> dict[str, Any]:
    """How `audit` runs and scores the network on some of the arena's paths."""
    kinds = {"position": "vector", "heading": "angle"}
    running = {"layer": "core", "forward": _forward, "initial_state": episodes.initial_state}
    return running | {"score": _nearness, "kinds": kinds}


def _forward(model: BaninoNetwork, inputs: torch.Tensor, start: torch.Tensor) -> torch.Tensor:
    first = start.double().numpy()
    return model(inputs, torch.from_numpy(cell_codes(first[:, :2], np.arctan2(first[:, 3], first[:, 2]))))


def _nearness(outputs: np.ndarray, episodes: Episodes) -> np.ndarray:
    """Minus the position error, in metres."""
    return -np.linalg.norm(np.exp(outputs[:, :PLACE_CELLS]) @ PLACE_CENTRES - episodes.labels["position"], axis=1)
