"""One way to play in every kind of Gymnasium environment. A *lane* is one part of a vector environment."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from inherited_learned.errors import InputError

_MASKS = "action_masks"  # the method, as sb3-contrib names it


class Moment(NamedTuple):
    """What one environment gives after a reset or a step."""

    observation: Any
    info: dict[str, Any]
    first: bool  # whether the observation begins an episode
    reward: float = 0.0
    ended: bool = False  # whether the step ended one


class Single:
    """One Gymnasium environment, which is reset by its caller."""

    def __init__(self, env: Any) -> None:
        self.envs = [env]

    def reset(self, seed: int) -> list[Moment]:
        """Start an episode in each lane. Lane `i` gets `seed + i`."""
        _seed_own_generators(self.envs, seed)
        observation, info = self.envs[0].reset(seed=seed)
        return [Moment(observation, info, first=True)]

    def step(self, actions: list[Any]) -> list[Moment]:
        """Take one action in each lane."""
        observation, reward, terminated, truncated, info = self.envs[0].step(actions[0])
        return [Moment(observation, info, False, float(reward), bool(terminated or truncated))]

    def has_masks(self) -> bool:
        """Whether the environment says which actions are allowed."""
        return _masks_method(self.envs[0]) is not None

    def masks(self) -> list[Any]:
        """Each lane's mask of the actions that are allowed now."""
        return [_masks_method(self.envs[0])()]


class Vector:
    """Gymnasium 0.29 resets a part in the step that ends its episode. By default, 1.x spends the next step on it."""

    def __init__(self, env: Any) -> None:
        import gymnasium

        self.env, self.utils = env, gymnasium.vector.utils
        self.envs = getattr(env.unwrapped, "envs", [None] * env.num_envs)
        default = "SameStep" if gymnasium.__version__.startswith("0.") else "NextStep"
        mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode", default)
        self.mode, self.ended = getattr(mode, "value", mode), np.zeros(env.num_envs, dtype=bool)

    def reset(self, seed: int) -> list[Moment]:
        """Start an episode in each lane. Lane `i` gets `seed + i`."""
        _seed_own_generators(self.envs, seed)
        return [Moment(*each, first=True) for each in self._parted(*self.env.reset(seed=seed))]

    def step(self, actions: list[Any]) -> list[Moment]:
        """Take one action in each lane."""
        space = self.env.single_action_space
        batch = self.utils.concatenate(space, actions, self.utils.create_empty_array(space, len(actions)))
        observations, rewards, terminated, truncated, infos = self.env.step(batch)
        parts, ended = self._parted(observations, infos), terminated | truncated
        if self.mode == "Disabled" and ended.any():
            fresh = self._parted(*self.env.reset(options={"reset_mask": ended}))
            parts = [new if over else old for old, new, over in zip(parts, fresh, ended, strict=True)]
        first, self.ended = self.ended if self.mode == "NextStep" else ended, ended
        return [Moment(*each, bool(first[i]), float(rewards[i]), bool(ended[i])) for i, each in enumerate(parts)]

    def has_masks(self) -> bool:
        """Whether the environment says which actions are allowed."""
        if self.envs[0] is not None:
            return _masks_method(self.envs[0]) is not None
        if not hasattr(self.env.unwrapped, "env_fns"):
            return False
        with self.env.unwrapped.env_fns[0]() as like:  # a worker that is asked for what it lacks shuts down
            return _masks_method(like) is not None

    def masks(self) -> list[Any]:
        """Each lane's mask of the actions that are allowed now."""
        return list(self.env.unwrapped.call(_MASKS))

    def _parted(self, observations: Any, infos: Any) -> list[tuple[Any, dict[str, Any]]]:
        each = self.utils.iterate(self.env.observation_space, observations)
        return [(observation, _info_of(infos, lane)) for lane, observation in enumerate(each)]


class Baselines:
    """Stable-Baselines3's `VecEnv`, which resets at once, and keeps the new episode's info apart."""

    def __init__(self, env: Any) -> None:
        self.env, self.envs = env, getattr(env.unwrapped, "envs", [None] * env.num_envs)

    def reset(self, seed: int) -> list[Moment]:
        """Start an episode in each lane. Lane `i` gets `seed + i`."""
        _seed_own_generators(self.envs, seed)
        self.env.seed(seed)
        observations = self.env.reset()
        return [Moment(_row(observations, i), info, True) for i, info in enumerate(self.env.unwrapped.reset_infos)]

    def step(self, actions: list[Any]) -> list[Moment]:
        """Take one action in each lane."""
        observations, rewards, ended, infos = self.env.step(np.array(actions))
        infos = [self.env.unwrapped.reset_infos[i] if over else infos[i] for i, over in enumerate(ended)]
        if hasattr(self.env, "get_original_reward"):
            rewards = self.env.get_original_reward()
        return [
            Moment(_row(observations, i), infos[i], bool(over), float(rewards[i]), bool(over))
            for i, over in enumerate(ended)
        ]

    def has_masks(self) -> bool:
        """Whether the environment says which actions are allowed."""
        if self.envs[0] is not None:
            return _masks_method(self.envs[0]) is not None
        if hasattr(self.env, "has_attr"):
            return self.env.has_attr(_MASKS)
        return True  # before Stable-Baselines3 2.6, there is no way to ask a worker but to call it

    def masks(self) -> list[Any]:
        """Each lane's mask of the actions that are allowed now."""
        return self.env.env_method(_MASKS)


def lanes_of(env: Any) -> Single | Vector | Baselines:
    """The way to play in this environment."""
    if not all(hasattr(env, name) for name in ("reset", "step", "action_space")):
        raise InputError(f"env is a {type(env).__name__}. Pass an environment, such as gymnasium.make(name).")
    if hasattr(type(env), "env_is_wrapped"):
        return Baselines(env)
    return Vector(env) if hasattr(env.unwrapped, "num_envs") else Single(env)


def space_of(env: Any, name: str) -> Any:
    """The `action_space` or the `observation_space` of one lane."""
    return getattr(env, f"single_{name}" if hasattr(env.unwrapped, f"single_{name}") else name)


def _seed_own_generators(envs: list[Any], seed: int) -> None:
    """An environment with a `seed` method, such as NeuroGym's, draws from a generator that `reset` does not seed."""
    for lane, env in enumerate(envs):
        method = getattr(getattr(env, "unwrapped", None), "seed", None)
        if callable(method):
            method(seed + lane)


def _masks_method(env: Any) -> Any:
    """That of the outermost wrapper that has one; or None."""
    try:
        return env.get_wrapper_attr(_MASKS)
    except AttributeError:
        return None


def _row(batch: Any, lane: int) -> Any:
    return {name: values[lane] for name, values in batch.items()} if isinstance(batch, Mapping) else batch[lane]


def _info_of(infos: Any, lane: int) -> dict[str, Any]:
    """A vector environment gives an array for each key, and beside it `_key`, which says which parts have a value."""
    if not isinstance(infos, Mapping):
        return infos[lane]
    return {
        key: _info_of(values, lane) if isinstance(values, Mapping) else values[lane]
        for key, values in infos.items()
        if not (key.startswith("_") and key[1:] in infos) and (f"_{key}" not in infos or infos[f"_{key}"][lane])
    }
