"""The open arena of Banino et al. (2018): a simulated rat's paths, and the place and head-direction codes."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from scipy.special import softmax

from inherited_learned.components.options import EpisodeCount, IdleSeed, Seed, Simulated, whole
from inherited_learned.data.episodes import Episodes, offsets_of
from inherited_learned.data.files import pack_arrays
from inherited_learned.kernels.paths import move_rats

HALF_SIDE = 1.1  # metres
STEPS, SECONDS = 100, 15.0  # of one path, as the network sees it
PLACE_CELLS, HEADING_CELLS = 256, 12
# Their Supplementary Table 1.
_TICK = 0.02
_SPEED_SCALE = 0.13
_TURN_SD = np.deg2rad(330)
_WALL_ZONE, _WALL_SLOWING = 0.03, 0.25
# Their published code.
_CELL_SEED, PLACE_WIDTH, HEADING_CONCENTRATION = 8341, 0.01, 20.0
PLACE_CENTRES = np.random.RandomState(_CELL_SEED).uniform(-HALF_SIDE, HALF_SIDE, (PLACE_CELLS, 2))
PREFERRED_HEADINGS = np.random.RandomState(_CELL_SEED).uniform(-np.pi, np.pi, HEADING_CELLS)


class Paths(NamedTuple):
    """Index 0 along the steps is the start, and index t is where step t ends."""

    position: np.ndarray  # (paths, STEPS + 1, 2)
    heading: np.ndarray  # (paths, STEPS + 1): the direction of that step

    @property
    def velocity(self) -> np.ndarray:
        """(paths, STEPS, 3): speed, and the sine and cosine of the turn. With the start they give the path exactly."""
        speed, turn = np.linalg.norm(np.diff(self.position, axis=1), axis=2) * STEPS / SECONDS, np.diff(self.heading)
        return np.stack([speed, np.sin(turn), np.cos(turn)], axis=2)

    def part(self, chosen: slice) -> "Paths":
        """Some of the paths."""
        return Paths(self.position[chosen], self.heading[chosen])


def simulate_paths(count: int, rng: np.random.Generator) -> Paths:
    """Simulated in ticks of 0.02 s, and sampled at 100 steps. Speed and turning rate are drawn afresh at each tick."""
    ticks = round(SECONDS / _TICK)
    sampled = set(np.linspace(0, ticks, STEPS + 1).round().astype(int).tolist())
    position, first_heading = rng.uniform(-HALF_SIDE, HALF_SIDE, (count, 2)), rng.uniform(-np.pi, np.pi, count)
    heading, kept = first_heading, [position]
    for tick in range(1, ticks + 1):
        speed, turn = rng.rayleigh(_SPEED_SCALE, count), rng.normal(0, _TURN_SD * _TICK, count)
        position, heading = move(position, heading, speed, turn)
        if tick in sampled:
            kept.append(position)
    moves = np.diff(positions := np.stack(kept, axis=1), axis=1)
    return Paths(positions, np.column_stack([first_heading, np.arctan2(moves[..., 1], moves[..., 0])]))


def move(position: np.ndarray, heading: np.ndarray, speed: np.ndarray, turn: np.ndarray) -> tuple[np.ndarray, ...]:
    """One tick. A rat that is near a wall and heading into it slows, and turns to run along it."""
    position, heading = position.copy(), heading.copy()
    move_rats(position, heading, speed * _TICK, turn, HALF_SIDE, _WALL_ZONE, _WALL_SLOWING)
    return position, heading


def cell_codes(position: np.ndarray, heading: np.ndarray) -> np.ndarray:
    """(..., 268) float32: a distribution over the place cells, and then one over the head-direction cells."""
    # The squared distance, less the part that is the same for every cell.
    place = (position @ PLACE_CENTRES.T - (PLACE_CENTRES**2).sum(axis=1) / 2) / PLACE_WIDTH**2
    direction = HEADING_CONCENTRATION * np.cos(heading[..., None] - PREFERRED_HEADINGS)
    # Anything fainter would turn denormal in the gradients, which slows them manyfold.
    floored = [
        np.maximum(part - part.max(axis=-1, keepdims=True), -40).astype(np.float32) for part in (place, direction)
    ]
    return np.concatenate([softmax(part, axis=-1) for part in floored], axis=-1)


def square_of(position: np.ndarray, across: int) -> np.ndarray:
    """Which of `across` × `across` equal squares each position lies in, counted row by row from the south-west."""
    column, row = np.moveaxis(((position / HALF_SIDE + 1) / 2 * across).astype(np.int64).clip(0, across - 1), -1, 0)
    return row * across + column


@dataclass(frozen=True, eq=False)
class ArenaDataset:
    """Training draws fresh paths in every epoch, so only the recipe is stored."""

    source: ClassVar[str] = "simulated"
    digest: ClassVar[str] = hashlib.sha256(b"arena").hexdigest()[:16]  # all that varies is in the run's settings

    count: int  # paths that are held out, and that the rate maps are made from
    data_seed: int
    tiles: int | None = None  # along each side; None if the network is given its velocity
    features: int = 3
    tile_seed: Sequence[int] = ()

    @cached_property
    def paths(self) -> Paths:
        """The held-out ones."""
        return simulate_paths(self.count, np.random.default_rng(self.data_seed))

    def inputs(self, paths: Paths) -> np.ndarray:
        """(paths, STEPS, features) float32. A tile shows the standard normal vector of where the step ends."""
        if self.tiles is None:
            return paths.velocity.astype(np.float32)
        vectors = np.random.default_rng(self.tile_seed).standard_normal((self.tiles**2, self.features), np.float32)
        return vectors[square_of(paths.position[:, 1:], self.tiles)]

    @cached_property
    def episodes(self) -> Episodes:
        """The held-out paths. Each starts from a position, and the cosine and sine of a heading."""
        labels = {name: values[:, 1:].reshape(-1, *values.shape[2:]) for name, values in self.paths._asdict().items()}
        inputs, heading = self.inputs(self.paths).reshape(-1, self.features), self.paths.heading[:, 0]
        start = np.column_stack([self.paths.position[:, 0], np.cos(heading), np.sin(heading)])
        return Episodes(inputs, offsets_of([STEPS] * self.count), None, labels, initial_state=start)

    def pack(self) -> bytes:
        """The bytes of `task.npz`."""
        return pack_arrays({}, {"arena": asdict(self)})


def arena(data: Simulated, episodes: EpisodeCount, data_seed: Seed) -> ArenaDataset:
    """The environment `arena`."""
    return ArenaDataset(episodes, data_seed)


def by_velocity(task: ArenaDataset, *, seed: IdleSeed = 0) -> ArenaDataset:
    """The encoding `velocity`: the network is given its speed and its turn."""
    return task


def by_tiles(
    task: ArenaDataset, *, seed: Seed, tiles: Annotated[int, whole(2, 20)], features: Annotated[int, whole(1, 128)]
) -> ArenaDataset:
    """The encoding `tiles`: the network is given a random vector for the square of floor that it is on."""
    return replace(task, tiles=tiles, features=features, tile_seed=(seed,))
