"""A Gymnasium environment as an agent meets it: many copies, flat observations, and actions numbered from 0."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from inherited_learned.envs.episode_dataset import MAX_ACTIONS
from inherited_learned.errors import InputError

DEFAULT_MAX_STEPS = 1000
_MOST_FEATURES = 50_000
_MOST_COPIES = 256  # that play at once


class World:
    """`make` builds one environment. Copies are made as they are needed, and each is reset with a seed of its own."""

    def __init__(self, make: Callable[[], Any], *, feedback: bool, max_steps: int | None) -> None:
        self._make, self._copies = make, [make()]
        env = self._copies[0]
        self.actions, self._first_action = _actions_of(env)
        self._space = _flattenable(env.observation_space)
        self.observed = spaces.flatdim(self._space)
        if self.observed > _MOST_FEATURES:
            raise InputError(
                f"An observation has {self.observed:,} numbers, and the limit is {_MOST_FEATURES:,}. "
                "Make it smaller with a wrapper, in an environment of your own."
            )
        self.features = self.observed + (self.actions + 1) * feedback
        self.max_steps = max_steps or getattr(env.spec, "max_episode_steps", None) or DEFAULT_MAX_STEPS

    def copies(self, count: int) -> list[Any]:
        """So many, which share nothing."""
        while len(self._copies) < count:
            self._copies.append(self._make())
            if self._copies[-1].unwrapped is self._copies[0].unwrapped:
                raise InputError(
                    "The environment's function returned the same object twice. Build a new one each time."
                )
        return self._copies[:count]

    def in_parts(self, seeds: Sequence[int]) -> list[Sequence[int]]:
        """The episodes that can be played at once."""
        return [seeds[first : first + _MOST_COPIES] for first in range(0, len(seeds), _MOST_COPIES)]

    def action(self, number: int) -> int:
        """As the environment takes it."""
        return number + self._first_action

    def inputs(self, observations: Sequence[Any], actions: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        """`(n, features)`. Any last actions, one-hot, and rewards come after the observations."""
        inputs = np.zeros((len(observations), self.features), dtype=np.float32)
        inputs[:, : self.observed] = _flat(self._space, observations)
        if self.features > self.observed and len(actions):
            inputs[np.arange(len(actions)), self.observed + actions] = 1
            inputs[:, -1] = rewards
        if not (np.isfinite(inputs).all() and np.isfinite(rewards).all()):
            raise InputError("The environment gave a NaN or an infinity as an observation or a reward. Mend it.")
        return inputs


def _actions_of(env: Any) -> tuple[int, int]:
    if not isinstance(env, gymnasium.Env) or hasattr(env.unwrapped, "num_envs"):
        raise InputError(
            f"The environment is a {type(env).__name__}. Return one gymnasium.Env, and not a vector of them."
        )
    space = env.action_space
    if not isinstance(space, spaces.Discrete):
        raise InputError(
            f"The environment's actions are a {type(space).__name__}. Choose one whose actions are Discrete."
        )
    if not 2 <= space.n <= MAX_ACTIONS:
        raise InputError(f"The environment has {space.n} actions. It must have from 2 to {MAX_ACTIONS}.")
    return int(space.n), int(space.start)


def _flattenable(space: spaces.Space) -> spaces.Space:
    """Without the parts of a dict that are not numbers, such as a mission in words."""
    numeric = spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete, spaces.Tuple, spaces.Dict
    if isinstance(space, spaces.Dict):
        parts = {key: _flattenable(each) for key, each in space.spaces.items() if isinstance(each, numeric)}
        if parts:
            return spaces.Dict(parts)
    elif isinstance(space, numeric) and space.is_np_flattenable:
        return space
    raise InputError(f"The observations are a {type(space).__name__}, which is no array of numbers. Add a wrapper.")


def _flat(space: spaces.Space, observations: Sequence[Any]) -> np.ndarray:
    """Whole numbers of a `Discrete` become one-hot, and bytes run from 0 to 1."""
    if isinstance(space, spaces.Dict):
        return np.hstack([_flat(part, [each[key] for each in observations]) for key, part in space.spaces.items()])
    if not isinstance(space, spaces.Box):
        return np.array([spaces.flatten(space, each) for each in observations])
    rows = np.array(observations, dtype=np.float32).reshape(len(observations), -1)
    if rows.shape[1] != space.low.size:
        raise InputError(
            f"An observation has {rows.shape[1]} numbers, and its space {space.low.size}. Make them agree."
        )
    return rows / np.maximum(space.high.ravel(), 1) if space.dtype == np.uint8 else rows
