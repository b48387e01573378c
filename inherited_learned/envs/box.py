"""The square box of Pettersen, Schøyen and others, in whose short simulated walks a network grows grid cells."""

import hashlib
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from inherited_learned.components.options import EpisodeCount, Seed, Simulated
from inherited_learned.data.episodes import Episodes, offsets_of
from inherited_learned.data.files import pack_arrays

HALF_SIDE = 2 * np.pi
MOVES = 9  # of one walk, which has a position more
_STEP_SCALE, _HEADING_CONCENTRATION = 0.15, 4 * np.pi


def simulate_walks(count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, MOVES + 1, 2) positions. A step's component that would leave the box is reversed."""
    positions, heading = [rng.uniform(-HALF_SIDE, HALF_SIDE, (count, 2))], rng.uniform(-np.pi, np.pi, count)
    for _ in range(MOVES):
        heading = rng.vonmises(heading, _HEADING_CONCENTRATION)
        step = rng.rayleigh(_STEP_SCALE, (count, 1)) * np.column_stack([np.cos(heading), np.sin(heading)])
        step[np.abs(positions[-1] + step) > HALF_SIDE] *= -1
        heading = np.arctan2(step[:, 1], step[:, 0])
        positions.append(positions[-1] + step)
    return np.stack(positions, axis=1)


@dataclass(frozen=True, eq=False)
class BoxDataset:
    """Training draws fresh walks in every epoch, so only the recipe is stored."""

    source: ClassVar[str] = "simulated"
    digest: ClassVar[str] = hashlib.sha256(b"box").hexdigest()[:16]  # all that varies is in the run's settings

    count: int  # walks that are held out, and that the rate maps are made from
    data_seed: int

    @cached_property
    def walks(self) -> np.ndarray:
        """The held-out ones."""
        return simulate_walks(self.count, np.random.default_rng(self.data_seed))

    @cached_property
    def episodes(self) -> Episodes:
        """The held-out walks: each step's displacement, and the position at which it ends."""
        moves = np.diff(self.walks, axis=1).reshape(-1, 2).astype(np.float32)
        labels = {"position": self.walks[:, 1:].reshape(-1, 2)}
        return Episodes(moves, offsets_of([MOVES] * self.count), None, labels, initial_state=self.walks[:, 0])

    def pack(self) -> bytes:
        """The bytes of `task.npz`."""
        return pack_arrays({}, {"box": asdict(self)})


def box(data: Simulated, episodes: EpisodeCount, data_seed: Seed) -> BoxDataset:
    """The environment `box`."""
    return BoxDataset(episodes, data_seed)
