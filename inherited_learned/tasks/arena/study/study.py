"""The untrained baseline for grid cells, as named steps: the network's units, and tiles with no network at all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
import torch

from inherited_learned.analysis.findings import Findings, prefixed, stream
from inherited_learned.analysis.gridness import autocorrelograms, gridness, permute_tiles, rate_maps
from inherited_learned.components.options import number, whole
from inherited_learned.envs.arena import STEPS, ArenaDataset, cell_codes, square_of
from inherited_learned.models.banino import BaninoNetwork
from inherited_learned.runs.config.sections import Analysing
from inherited_learned.tasks.arena.path_integration import VALIDATION_PATHS, validate

BEST_UNITS = 6
NULL_TILES = 8  # where the input has no tiles of its own
_PATHS_AT_ONCE = 200


class GridSettings(Analysing):
    """The keys under `analysis` for `env=arena` and `env=box`: rate maps and their gridness."""

    bins: Annotated[int, whole(10, 64)] = 20
    grid_threshold: Annotated[float, number("a number")] = 0.37
    null_draws: Annotated[int, whole(1, 100)] = 5


@dataclass(frozen=True, eq=False)
class GridStudy:
    """One run in the arena."""

    task: ArenaDataset
    models: Mapping[str, BaninoNetwork]  # by stage; `trained` is absent after no training
    settings: GridSettings
    run_seed: int

    @property
    def position(self) -> np.ndarray:
        """(steps, 2): where each path is after each of its steps."""
        return self.task.paths.position[:, 1:].reshape(-1, 2)

    def rng(self, purpose: str) -> np.random.Generator:
        """Seeds are replicates here, so each has controls and nulls of its own."""
        return stream(self.settings.seed, f"{purpose} {self.run_seed}")


def grid_steps(level: str, study: GridStudy) -> dict[str, Callable[[GridStudy], Findings]]:
    """By name: those of this level of analysis."""
    steps: dict[str, Callable[[GridStudy], Findings]] = {} if level == "none" else {"references": references}
    if level not in ("none", "quick"):
        steps |= {f"grid-{stage}": partial(network_units, stage=stage) for stage in study.models}
        steps["grid-zero_state"] = partial(network_units, stage="untrained", zero_state=True)
        steps |= {"grid-no_network": tiles_alone} if study.task.tiles else {}
    return steps


def references(study: GridStudy) -> Findings:
    """What the position error must beat before the network can be said to integrate."""
    position = study.task.paths.position[:VALIDATION_PATHS]
    return Findings(
        {
            "reference/centre/position_error_m": np.linalg.norm(position[:, 1:], axis=2).mean(),
            "reference/start/position_error_m": np.linalg.norm(position[:, 1:] - position[:, :1], axis=2).mean(),
            **prefixed("reference/untrained", validate(study.models["untrained"], study.task)),
        }
    )


@torch.no_grad()
def network_units(study: GridStudy, stage: str, *, zero_state: bool = False) -> Findings:
    """The initial state is made from the first place code, which is a spatial input too. `zero_state` withholds it."""
    model, task = study.models[stage], study.task
    states = np.empty((task.count, STEPS, model.core.hidden_size), dtype=np.float32)
    for start in range(0, task.count, _PATHS_AT_ONCE):
        paths = task.paths.part(chosen := slice(start, start + _PATHS_AT_ONCE))
        first = cell_codes(paths.position[:, 0], paths.heading[:, 0]) * (not zero_state)
        states[chosen] = model.states(torch.from_numpy(task.inputs(paths)), torch.from_numpy(first)).numpy()
    name = "zero_state" if zero_state else stage
    return _score(study, name, states.reshape(-1, states.shape[2]), model.linear.weight.detach().numpy())


def tiles_alone(study: GridStudy) -> Findings:
    """As many units as the network has, each an independent random value on every tile."""
    across, units = study.task.tiles or NULL_TILES, study.models["untrained"].linear.out_features
    values = study.rng("tiles").standard_normal((units, across**2))
    return _score(study, "no_network", np.eye(across**2, dtype=np.float32)[square_of(study.position, across)], values)


def _score(study: GridStudy, name: str, activity: np.ndarray, mixing: np.ndarray) -> Findings:
    tiles = study.task.tiles or NULL_TILES
    return score_units(name, study.position, activity, mixing, tiles, study.settings, study.rng("null"))


def score_units(
    name: str,
    position: np.ndarray,
    activity: np.ndarray,
    mixing: np.ndarray,
    tiles: int,
    settings: GridSettings,
    rng: np.random.Generator,
) -> Findings:
    """The units are `activity @ mixing.T`. Averaging is linear too, so the maps are mixed and not the samples."""

    def maps_at(places: np.ndarray) -> np.ndarray:
        return np.tensordot(mixing, rate_maps(places, activity, settings.bins), axes=1)

    correlograms = autocorrelograms(maps := maps_at(position))
    scores = gridness(correlograms)
    shuffles = (permute_tiles(position, tiles, rng) for _ in range(settings.null_draws))
    nulls = np.concatenate([gridness(autocorrelograms(maps_at(places))) for places in shuffles], axis=1)
    best = np.argsort(-scores.mean)[:BEST_UNITS]
    found = Findings({}, {f"{name}/maps": maps[best], f"{name}/autocorrelograms": correlograms[best]})
    for (form, values), null in zip(scores._asdict().items(), nulls, strict=True):
        found.arrays.update({f"{name}/{form}": values, f"{name}/{form}/null": null.astype(np.float32)})
        summary = {
            "share": (values > settings.grid_threshold).mean(),
            "highest": values.max(),
            "null_share": (null > settings.grid_threshold).mean(),
            "beyond_null": (values > np.quantile(null, 0.95)).mean(),
        }
        found.metrics.update(prefixed(f"gridness/{form}/{name}", summary))
    return found
