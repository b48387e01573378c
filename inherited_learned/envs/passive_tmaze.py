"""The passive T-maze (Ni et al., 2023): a cue at the start says which way to turn at the end of a corridor."""

from typing import Annotated, Any

import gymnasium
import numpy as np

from inherited_learned.components.options import whole

RIGHT, UP, LEFT, DOWN = range(4)


class PassiveTMaze(gymnasium.Env):
    """There is just time to walk the corridor and turn. The cued arm pays 1, and being behind costs 1/`length` a step.

    The agent sees (0, cue) at the first step, (0, 0) in the corridor, and (1, its height) at the junction.
    """

    def __init__(self, length: int) -> None:
        self.observation_space = gymnasium.spaces.Box(-1, 1, (2,))
        self.action_space = gymnasium.spaces.Discrete(4)
        self.length = length

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        """With a new cue."""
        super().reset(seed=seed)
        self._cue = int(self.np_random.integers(2)) * 2 - 1
        self._cell, self._height, self._time = 0, 0, 0
        return np.array([0, self._cue], dtype=np.float32), self._info()

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        """Walls block a move."""
        self._time += 1
        if action in (LEFT, RIGHT):
            self._cell = min(max(self._cell + (1 if action == RIGHT else -1), 0), self.length)
        elif self._cell == self.length:
            self._height = 1 if action == UP else -1
        is_over = self._time > self.length
        reward = float(self._height == self._cue) if is_over else -(self._cell < self._time) / self.length
        observation = np.array([self._cell == self.length, self._height], dtype=np.float32)
        return observation, reward, is_over, False, self._info()

    def _info(self) -> dict[str, Any]:
        """The cue is a label only once it is out of sight."""
        cue = {"cue": "up" if self._cue > 0 else "down"} if self._time else {}
        return cue | {"position": self._cell / self.length}


def tmaze(length: Annotated[int, whole(1, 999)] = 10) -> PassiveTMaze:
    """The environment `passive_tmaze`."""
    return PassiveTMaze(length)
