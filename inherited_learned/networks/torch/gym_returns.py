"""A ready `evaluate=` for Gymnasium: each episode's return, with the actions that a model chooses."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from inherited_learned.data.observations import parts_of
from inherited_learned.envs.gym_episodes import actor_for, predicts, require_counts, takes_masks
from inherited_learned.envs.gym_lanes import Vector, lanes_of, space_of
from inherited_learned.envs.gym_normalisation import reward_scale
from inherited_learned.errors import InputError
from inherited_learned.models.model import Model
from inherited_learned.networks.torch.closed_loop import Audited, Evaluate, audited_as
from inherited_learned.networks.torch.copying import restored
from inherited_learned.networks.torch.greedy import Greedy, MaskedGreedy
from inherited_learned.networks.torch.gym_recording import seeded_rollouts
from inherited_learned.networks.torch.libraries import call_plainly

_TRIAL_STEPS, _TRIAL_SAMPLE = 8, 1000
_ROUNDING = 1e-4  # as a share of the largest value


def gym_returns(
    env: Any,
    episodes: int = 50,
    *,
    stateful: bool = False,
    masked: bool = False,
    policy: Callable[[nn.Module], Any] | None = None,
    seed: int = 0,
    max_steps: int | None = None,
) -> Evaluate:
    """A function for `evaluate=` that plays the same episodes at every call, and gives each one's summed reward.

    A Stable-Baselines3 policy plays by its own `predict`. Any other model is given the episode so far, as
    `(1, time, ...)`, through the audit's `forward=`. Its last output is the action, or has a score for each discrete
    action. The environment's normalisation is used as it stands, and the returns are those from before it.

    Args:
        env: one Gymnasium environment, or a Stable-Baselines3 `VecEnv`.
        episodes: how many to play at each call.
        stateful: the model plays one step a call, as `outputs, state = model(x, state)`, with None for the first state.
        masked: the model chooses among the actions that `env.action_masks()` allows. A `MaskablePPO` always does.
        policy: for any other way of playing, `policy(model)` returns a policy such as `collect_episodes` takes.
        seed: episode `i` starts from `reset(seed=seed + i)`. It seeds the model's own noise too.
        max_steps: where to cut an episode, since a lesioned agent may never end one.

    Examples:
        >>> import gymnasium
        >>> evaluate = il.gym_returns(gymnasium.make("CartPole-v1"), episodes=10)
        >>> evaluate(torch.nn.Linear(4, 2)).shape
        (10,)
    """
    require_counts(episodes, seed, max_steps)
    lanes = lanes_of(env)
    if isinstance(lanes, Vector):
        raise InputError("gym_returns takes a single environment, or a Stable-Baselines3 VecEnv. Pass one of those.")
    if masked and policy is not None:
        raise InputError("masked= has no effect on your own policy=. Read env.action_masks() in that policy.")
    if masked and not lanes.has_masks():
        raise InputError("masked=True needs an environment with a method action_masks(). Add one, or a wrapper.")
    # A VecEnv seeds its parts only when all are reset, so it plays one episode in each, and is then reset.
    at_once = getattr(env.unwrapped, "num_envs", episodes)

    def play(model: Any) -> np.ndarray:
        player = policy(model) if policy else _player(model, space_of(env, "action_space"), stateful, masked)
        scales = [reward_scale(lane) for lane in lanes.envs]
        returns = []
        for first in range(0, episodes, at_once):
            played = seeded_rollouts(env, player, min(at_once, episodes - first), seed + first, max_steps=max_steps)
            played.sort(key=lambda rollout: rollout.lane)
            returns += [sum(rollout.rewards) * scales[rollout.lane] for rollout in played]
        return np.array(returns)

    def evaluate(model: Any) -> np.ndarray:
        if audited_as(model) or not isinstance(model, nn.Module):
            return play(model)
        with restored([model]), torch.no_grad():
            model.eval()
            return play(model)

    return evaluate


def _player(model: Any, space: Any, stateful: bool, masked: bool) -> Any:
    """The model's own way to play, unless the audit's `forward=` runs it differently."""
    if isinstance(model, Model):
        raise InputError("gym_returns cannot play a run's network. Drop evaluate=: an agent plays its own environment.")
    audited = audited_as(model)
    replayer = audited.replayer if audited else None
    greedy = MaskedGreedy if masked or takes_masks(model) else Greedy
    own = model if predicts(model) else greedy(model, space, None if stateful else call_plainly, replayer)
    if masked and not takes_masks(own):
        raise InputError("masked=True, but the model's predict takes no action_masks. Leave it out, or pass policy=.")
    if audited is None or audited.replayer.given_forward is None:
        return own
    if audited.replayer.initial is not None:
        raise InputError("forward= takes an initial state, which a new episode lacks. Pass policy= to gym_returns.")
    through = greedy(model, space, audited.replayer.forward, replayer)
    return own if _can_stand_in(own, through, audited) else through


def _can_stand_in(own: Any, through: Greedy, audited: Audited) -> bool:
    """Whether, on some recorded steps, `own` gives the layer the states that `forward=` does, and the same outputs.

    It is worth asking, since a step a call is faster, and since `forward=` need not return the actions.
    """
    steps = _trial_steps(audited.replayer.episodes.observations)
    states, outputs = _tried(through, steps, audited)
    if outputs is not None and isinstance(own, Greedy) and own.forward is not None:
        return False  # it would be no faster
    try:
        own_states, own_outputs = _tried(own, steps, audited)
    except (TypeError, ValueError, RuntimeError):
        return False
    if outputs is not None and isinstance(own, Greedy) and not _agree(own_outputs, outputs):
        return False
    return _agree(own_states, states)


def _tried(player: Any, steps: list[Any], audited: Audited) -> tuple[np.ndarray, np.ndarray | None]:
    """The layer's states after these steps, and a `Greedy`'s outputs, when it plays with an intact copy."""
    outputs = None

    def by_outputs(network: nn.Module) -> None:
        nonlocal outputs
        greedy, memory = replace(player, model=network), None
        for step in steps:
            outputs, memory = greedy.outputs(step, memory)

    def by_predict(network: nn.Module) -> None:
        act = actor_for(network)
        for number, step in enumerate(steps):
            act(step, number == 0, None)

    states = audited.last_states(by_outputs if isinstance(player, Greedy) else by_predict)
    return states, outputs


def _trial_steps(observations: np.ndarray) -> list[Any]:
    """A few that all differ, since most may be blank."""
    sample = np.random.default_rng(0).integers(len(observations), size=_TRIAL_SAMPLE)
    distinct: dict[bytes, int] = {}
    for row in [0, *sample]:
        if len(distinct) < _TRIAL_STEPS:
            distinct.setdefault(observations[row].tobytes(), row)
    parts = parts_of(observations)
    steps = [{name: part[row] for name, part in parts.items()} for row in distinct.values()]
    return [step.get("", step) for step in steps]


def _agree(first: np.ndarray | None, second: np.ndarray) -> bool:
    if first is None or first.shape != second.shape or not second.size:
        return False
    return bool(np.abs(first - second).max() <= _ROUNDING * np.abs(second).max())
