"""Record a policy's episodes in a Gymnasium environment, single or vectorised."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from inherited_learned.data.arrays import as_array
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError, suggest

Actor = Callable[[Any, bool], Any]  # from one observation, and whether it is its episode's first, to an action
Labeller = Callable[[Any, Any, dict[str, Any]], Mapping[str, Any]]  # (env, observation, info)
MOST_STEPS = 100_000  # of one episode


@dataclass(eq=False)
class Rollout:
    """One episode: at each step, what the policy saw, the labels at that moment, and what it did and got."""

    observations: list[Any] = field(default_factory=list)
    labels: list[Mapping[str, Any]] = field(default_factory=list)
    actions: list[Any] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)


def collect_episodes(
    env: Any,
    policy: Any,
    episodes: int = 100,
    *,
    labels: Sequence[str] | Labeller = (),
    seed: int = 0,
    deterministic: bool = True,
    max_steps: int | None = None,
) -> Episodes:
    """Play whole episodes, each until it terminates or is truncated. The observation after the last action is left out.

    Args:
        env: a Gymnasium environment, a Gymnasium vector environment, or a Stable-Baselines3 `VecEnv`.
        policy: a function of one observation; a callable whose `reset()` is called before each episode; or an object
            with Stable-Baselines3's `predict`.
        episodes: how many to play.
        labels: keys of `info`; or `labels(env, observation, info)`, which returns a dict. A step's labels are those
            that came with its observation, before its action.
        seed: in a single environment, episode `i` starts from `reset(seed=seed + i)`.
        deterministic: goes to `predict`.
        max_steps: where to cut an episode that has not ended.

    Examples:
        >>> import gymnasium
        >>> def spin(env, observation, info):
        ...     return {"spin": observation[3]}
        >>> played = il.collect_episodes(gymnasium.make("CartPole-v1"), lambda seen: int(seen[2] > 0), 10, labels=spin)
        >>> len(played), list(played.labels)
        (10, ['spin'])
    """
    offered: set[str] = set()

    def from_info(env: Any, observation: Any, info: dict[str, Any]) -> dict[str, Any]:
        offered.update(map(str, info))
        return {name: info.get(name) for name in names}

    if isinstance(labels, Mapping):
        raise InputError("labels takes keys of info, or one function labels(env, observation, info) that gives a dict.")
    names = [] if callable(labels) else [labels] if isinstance(labels, str) else list(labels)
    labeller = labels if callable(labels) else from_info
    played = list(rollouts(env, policy, episodes, seed, deterministic, max_steps, labeller))
    if missing := [name for name in names if name not in offered]:
        raise InputError(f"No step's info has the key {missing[0]!r}. {suggest(missing[0], offered)}")
    return _episodes_of(played, _space(env, "observation_space"), _space(env, "action_space"))


def actor_for(policy: Any, *, deterministic: bool = True) -> Actor:
    """Any kind of policy as `act(observation, first)`, for one environment. Its memory is cleared when `first`."""
    if not (hasattr(policy, "predict") or callable(policy)):
        raise InputError(f"The policy is a {type(policy).__name__}. Give a function of the observation, or an agent.")
    state = None

    def act(observation: Any, first: bool) -> Any:
        nonlocal state
        if hasattr(policy, "predict"):
            action, state = policy.predict(
                observation,
                state=None if first else state,
                episode_start=np.array([first]),
                deterministic=deterministic,
            )
            return action
        if first and hasattr(policy, "reset"):
            policy.reset()
        return policy(observation)

    return act


def rollouts(
    env: Any,
    policy: Any,
    episodes: int,
    seed: int = 0,
    deterministic: bool = True,
    max_steps: int | None = None,
    labeller: Labeller | None = None,
) -> Iterator[Rollout]:
    """Each episode as it ends. In a single environment, episode `i` starts from `reset(seed=seed + i)`.

    The parts of a vector environment play equal numbers, since the first episodes to end would be the short ones.
    """
    for name, value, least in (("episodes", episodes, 1), ("seed", seed, 0), ("max_steps", max_steps, 1)):
        if not (isinstance(value, Integral) and int(value) >= least) and (name, value) != ("max_steps", None):
            raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    lanes = _lanes_of(env)
    space = _space(env, "action_space")
    env.action_space.seed(seed)
    space.seed(seed)
    keeps_memory = hasattr(policy, "reset") and not hasattr(policy, "predict")
    policies = [policy, *(copy.deepcopy(policy) if keeps_memory else policy for _ in lanes.envs[1:])]
    actors = [actor_for(each, deterministic=deterministic) for each in policies]
    owed = [len(range(lane, episodes, len(actors))) for lane in range(len(actors))]
    running: list[Rollout | None] = [None] * len(actors)
    actions, moments = [space.sample() for _ in actors], lanes.reset(seed)
    idle = [0] * len(actors)  # steps since a part's episode was cut, while it waits for its real end
    while any(owed):
        for lane, moment in enumerate(moments):
            if moment.first and owed[lane]:
                running[lane], idle[lane] = Rollout(), 0
            if (rollout := running[lane]) is not None:
                rollout.observations.append(copy.deepcopy(moment.observation))  # an environment may reuse its arrays
                if labeller:
                    rollout.labels.append(_labels(labeller, lanes.envs[lane], moment))
                actions[lane] = _action(actors[lane](moment.observation, moment.first), space)
                rollout.actions.append(copy.deepcopy(actions[lane]))
        moments = lanes.step(actions)
        for lane, (moment, rollout) in enumerate(zip(moments, running, strict=True)):
            idle[lane] += rollout is None and owed[lane] > 0
            if rollout is not None:
                rollout.rewards.append(moment.reward)
                if moment.ended or len(rollout.rewards) == max_steps:
                    running[lane], owed[lane] = None, owed[lane] - 1
                    yield rollout
            if max(idle[lane], len(rollout.rewards) if rollout and not max_steps else 0) >= MOST_STEPS:
                raise InputError(f"An episode has not ended after {MOST_STEPS:,} steps. Wrap each env in a TimeLimit.")
        if isinstance(lanes, _Single) and running[0] is None and owed[0]:
            moments = lanes.reset(seed + episodes - owed[0])


class _Moment(NamedTuple):
    """What one environment gives after a reset or a step."""

    observation: Any
    info: dict[str, Any]
    first: bool  # whether the observation begins an episode
    reward: float = 0.0
    ended: bool = False  # whether the step ended one


class _Single:
    def __init__(self, env: Any) -> None:
        self.envs = [env]

    def reset(self, seed: int) -> list[_Moment]:
        observation, info = self.envs[0].reset(seed=seed)
        return [_Moment(observation, info, first=True)]

    def step(self, actions: list[Any]) -> list[_Moment]:
        observation, reward, terminated, truncated, info = self.envs[0].step(actions[0])
        return [_Moment(observation, info, False, float(reward), bool(terminated or truncated))]


class _Vector:
    """Gymnasium 0.29 resets a part in the step that ends its episode. By default, 1.x spends the next step on it."""

    def __init__(self, env: Any) -> None:
        import gymnasium

        self.env, self.utils = env, gymnasium.vector.utils
        self.envs = getattr(env.unwrapped, "envs", [None] * env.num_envs)
        default = "SameStep" if gymnasium.__version__.startswith("0.") else "NextStep"
        mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode", default)
        self.mode, self.ended = getattr(mode, "value", mode), np.zeros(env.num_envs, dtype=bool)

    def reset(self, seed: int) -> list[_Moment]:
        return [_Moment(*each, first=True) for each in self._parted(*self.env.reset(seed=seed))]

    def step(self, actions: list[Any]) -> list[_Moment]:
        space = self.env.single_action_space
        batch = self.utils.concatenate(space, actions, self.utils.create_empty_array(space, len(actions)))
        observations, rewards, terminated, truncated, infos = self.env.step(batch)
        parts, ended = self._parted(observations, infos), terminated | truncated
        if self.mode == "Disabled" and ended.any():
            fresh = self._parted(*self.env.reset(options={"reset_mask": ended}))
            parts = [new if over else old for old, new, over in zip(parts, fresh, ended, strict=True)]
        first, self.ended = self.ended if self.mode == "NextStep" else ended, ended
        return [_Moment(*each, bool(first[i]), float(rewards[i]), bool(ended[i])) for i, each in enumerate(parts)]

    def _parted(self, observations: Any, infos: Any) -> list[tuple[Any, dict[str, Any]]]:
        each = self.utils.iterate(self.env.observation_space, observations)
        return [(observation, _info_of(infos, lane)) for lane, observation in enumerate(each)]


class _Baselines:
    """Stable-Baselines3's `VecEnv`, which resets at once, and keeps the new episode's info apart."""

    def __init__(self, env: Any) -> None:
        self.env, self.envs = env, getattr(env.unwrapped, "envs", [None] * env.num_envs)

    def reset(self, seed: int) -> list[_Moment]:
        self.env.seed(seed)
        observations = self.env.reset()
        return [_Moment(_row(observations, i), info, True) for i, info in enumerate(self.env.unwrapped.reset_infos)]

    def step(self, actions: list[Any]) -> list[_Moment]:
        observations, rewards, ended, infos = self.env.step(np.array(actions))
        infos = [self.env.unwrapped.reset_infos[i] if over else infos[i] for i, over in enumerate(ended)]
        return [
            _Moment(_row(observations, i), infos[i], bool(over), float(rewards[i]), bool(over))
            for i, over in enumerate(ended)
        ]


def _lanes_of(env: Any) -> _Single | _Vector | _Baselines:
    if not all(hasattr(env, name) for name in ("reset", "step", "action_space")):
        raise InputError(f"env is a {type(env).__name__}. Pass an environment, such as gymnasium.make(name).")
    if hasattr(type(env), "env_is_wrapped"):
        return _Baselines(env)
    return _Vector(env) if hasattr(env.unwrapped, "num_envs") else _Single(env)


def _space(env: Any, name: str) -> Any:
    return getattr(env, f"single_{name}" if hasattr(env.unwrapped, f"single_{name}") else name)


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


def _labels(labeller: Labeller, env: Any, moment: _Moment) -> Mapping[str, Any]:
    found = labeller(env, moment.observation, moment.info)
    if not isinstance(found, Mapping):
        raise InputError(f"The labels function returned a {type(found).__name__}. Return a dict, with names for keys.")
    return copy.deepcopy(found)


def _action(action: Any, space: Any) -> Any:
    """A tensor, or a batch of one, in the form that the space takes."""
    if space.shape is None:
        return action
    values = as_array(action)
    if values.size != np.prod(space.shape) or (space.dtype.kind in "iu" and (values % 1 != 0).any()):
        raise InputError(f"The policy returned {action!r}, which is not one action of {space}. Return just that.")
    return values.reshape(space.shape).astype(space.dtype) if space.shape else int(values.item())


def _episodes_of(played: Sequence[Rollout], observed: Any, acted: Any) -> Episodes:
    names = dict.fromkeys(name for rollout in played for step in rollout.labels for name in step)
    labels = {name: _with_gaps([[step.get(name) for step in each.labels] for each in played]) for name in names}
    first, seen = played[0].observations[0], [rollout.observations for rollout in played]
    if isinstance(first, Mapping):
        keys = [key for key, value in first.items() if not isinstance(value, str)]
        episodes = Episodes.from_arrays({k: [[step[k] for step in each] for each in seen] for k in keys}, labels=labels)
    elif type(observed).__name__ == "Discrete":
        episodes = Episodes.from_tokens(seen, labels=labels)
    else:
        episodes = Episodes.from_arrays(seen, labels=labels)
    if acted.shape is None:
        return episodes
    actions = np.array([action for rollout in played for action in rollout.actions])
    if type(acted).__name__ == "Discrete":
        return replace(episodes, actions=(actions - acted.start).astype(np.int64))
    return replace(episodes, actions=actions.reshape(len(actions), -1).astype(np.float32))


def _with_gaps(values: list[list[Any]]) -> list[list[Any]]:
    """A vector that a step lacks becomes a vector of NaN."""
    shape = next((np.shape(value) for episode in values for value in episode if value is not None), ())
    gap = np.full(shape, np.nan) if shape else None
    return [[gap if value is None else value for value in episode] for episode in values]
