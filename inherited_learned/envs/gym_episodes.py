"""Let a policy play whole episodes in a Gymnasium environment, single or vectorised."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from inherited_learned.data.arrays import as_array
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.gym_lanes import Moment, Single, lanes_of, space_of
from inherited_learned.envs.gym_normalisation import normalises
from inherited_learned.errors import InputError

Actor = Callable[[Any, bool, Any], Any]  # (observation, whether it is its episode's first, mask or None) -> action
Labeller = Callable[[Any, Any, dict[str, Any]], Mapping[str, Any]]  # (env, observation, info)
MOST_STEPS = 100_000  # of one episode


@dataclass(eq=False)
class Rollout:
    """One episode: at each step, what the policy saw, the labels at that moment, and what it did and got."""

    lane: int  # which part of a vector environment played it
    observations: list[Any] = field(default_factory=list)
    labels: list[Mapping[str, Any]] = field(default_factory=list)
    actions: list[Any] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)


def predicts(policy: Any) -> bool:
    """Whether it has a `predict` that can be called as Stable-Baselines3's is. Many models have another kind."""
    try:
        inspect.signature(policy.predict).bind(None, state=None, episode_start=None, deterministic=True)
    except (AttributeError, TypeError, ValueError):
        return False
    return True


def takes_masks(policy: Any) -> bool:
    """Whether its `predict` takes `action_masks`, as that of sb3-contrib's `MaskablePPO` does."""
    return predicts(policy) and "action_masks" in inspect.signature(policy.predict).parameters


def actor_for(policy: Any, *, deterministic: bool = True) -> Actor:
    """Any kind of policy as an `Actor`, for one environment. Its memory is cleared at an episode's first step."""
    state = None

    def by_predict(observation: Any, first: bool, mask: Any) -> Any:
        nonlocal state
        options = {"state": None if first else state, "episode_start": np.array([first])}
        if mask is not None:
            options["action_masks"] = np.asarray(mask)
        action, state = policy.predict(observation, deterministic=deterministic, **options)
        return action

    def by_call(observation: Any, first: bool, mask: Any) -> Any:
        if first and hasattr(policy, "reset"):
            policy.reset()
        return policy(observation)

    if predicts(policy):
        return by_predict
    if callable(policy):
        return by_call
    raise InputError(f"The policy is a {type(policy).__name__}. Give a function of the observation, or an agent.")


def require_counts(episodes: Any, seed: Any, max_steps: Any) -> None:
    """Refuse those of these arguments that `rollouts` cannot take."""
    for name, value, least in (("episodes", episodes, 1), ("seed", seed, 0), ("max_steps", max_steps, 1)):
        if not (isinstance(value, Integral) and int(value) >= least) and (name, value) != ("max_steps", None):
            raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")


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
    lanes = lanes_of(env)
    space = space_of(env, "action_space")
    _require_as_trained(env, policy)
    for each in (env.action_space, space, getattr(policy, "action_space", None)):
        if each is not None and hasattr(each, "seed"):
            each.seed(seed)
    masked = takes_masks(policy) and lanes.has_masks()
    keeps_memory = hasattr(policy, "reset") and not predicts(policy)
    policies = [policy, *(copy.deepcopy(policy) if keeps_memory else policy for _ in lanes.envs[1:])]
    actors = [actor_for(each, deterministic=deterministic) for each in policies]
    owed = [len(range(lane, episodes, len(actors))) for lane in range(len(actors))]
    running: list[Rollout | None] = [None] * len(actors)
    actions, moments = [space.sample() for _ in actors], lanes.reset(seed)
    idle = [0] * len(actors)  # steps since a part's episode was cut, while it waits for its real end
    while any(owed):
        masks = lanes.masks() if masked else [None] * len(actors)
        for lane, moment in enumerate(moments):
            if moment.first and owed[lane]:
                running[lane], idle[lane] = Rollout(lane), 0
            if (rollout := running[lane]) is not None:
                rollout.observations.append(copy.deepcopy(moment.observation))  # an environment may reuse its arrays
                if labeller:
                    rollout.labels.append(_labels(labeller, lanes.envs[lane], moment))
                actions[lane] = _action(actors[lane](moment.observation, moment.first, masks[lane]), space)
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
        if isinstance(lanes, Single) and running[0] is None and owed[0]:
            moments = lanes.reset(seed + episodes - owed[0])


def episodes_of(played: Sequence[Rollout], observed: Any, acted: Any) -> Episodes:
    """From rollouts, and the spaces of their observations and their actions."""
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


def _require_as_trained(env: Any, agent: Any) -> None:
    """A Stable-Baselines3 agent knows the environment of its training. This one must give it what that one did."""
    trained_in = agent.get_env() if hasattr(agent, "get_vec_normalize_env") else None
    if trained_in is None:
        return
    fix = "Pass agent.get_env(), or an environment with the same wrappers"
    if normalises(trained_in) and not normalises(env):
        raise InputError(f"The agent was trained on normalised observations, which env lacks. {fix} and statistics.")
    if takes_masks(agent) and not lanes_of(env).has_masks() and lanes_of(trained_in).has_masks():
        raise InputError(f"The agent was trained with action masks, and env has no action_masks(). {fix}.")


def _labels(labeller: Labeller, env: Any, moment: Moment) -> Mapping[str, Any]:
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
    if type(space).__name__ == "Discrete":
        return int(values.item())
    return values.reshape(space.shape).astype(space.dtype)


def _with_gaps(values: list[list[Any]]) -> list[list[Any]]:
    """A vector that a step lacks becomes a vector of NaN."""
    shape = next((np.shape(value) for episode in values for value in episode if value is not None), ())
    gap = np.full(shape, np.nan) if shape else None
    return [[gap if value is None else value for value in episode] for episode in values]
