"""A ready `evaluate=` for Gymnasium: each episode's return, with the actions that a model chooses."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from inherited_learned.auditing.closed_loop import Evaluate
from inherited_learned.auditing.hooks import first_tensor
from inherited_learned.auditing.precision import first_weight
from inherited_learned.envs.gym_episodes import rollouts
from inherited_learned.errors import InputError, describe


def gym_returns(
    env: Any,
    episodes: int = 50,
    *,
    stateful: bool = False,
    policy: Callable[[nn.Module], Any] | None = None,
    seed: int = 0,
    max_steps: int | None = None,
) -> Evaluate:
    """A function for `evaluate=` that plays the same episodes at every call, and gives each one's summed reward.

    A Stable-Baselines3 policy plays by its own `predict`. Any other model is given the episode so far, as
    `(1, time, ...)`, and its last output is the action, or has a score for each discrete action.

    Args:
        env: one Gymnasium environment.
        episodes: how many to play at each call.
        stateful: the model plays one step a call, as `outputs, state = model(x, state)`, with None for the first state.
        policy: for any other way of playing, `policy(model)` returns a policy such as `collect_episodes` takes.
        seed: episode `i` starts from `reset(seed=seed + i)`.
        max_steps: where to cut an episode, since a lesioned agent may never end one.

    Examples:
        >>> import gymnasium
        >>> evaluate = il.gym_returns(gymnasium.make("CartPole-v1"), episodes=10)
        >>> evaluate(torch.nn.Linear(4, 2)).shape
        (10,)
    """
    if hasattr(getattr(env, "unwrapped", env), "num_envs"):
        raise InputError("gym_returns takes a single environment, so that it can seed each episode. Pass one.")

    def evaluate(model: nn.Module) -> np.ndarray:
        player = policy(model) if policy else model if hasattr(model, "predict") else _Greedy(model, env, stateful)
        return np.array([sum(each.rewards) for each in rollouts(env, player, episodes, seed, max_steps=max_steps)])

    return evaluate


class _Greedy:
    """Takes the action that a model rates highest."""

    def __init__(self, model: nn.Module, env: Any, stateful: bool) -> None:
        self.model, self.space, self.stateful = model, env.action_space, stateful
        self.reset()

    def reset(self) -> None:
        self.seen: list[Any] = []
        self.state = None

    def __call__(self, observation: Any) -> Any:
        self.seen = [*([] if self.stateful else self.seen), _tensors(observation, first_weight(self.model))]
        try:
            if self.stateful:
                result, self.state = self.model(_batch(self.seen), self.state)
            else:
                result = self.model(_batch(self.seen))
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"The model could not play: {describe(error)}. Pass policy= to say how.") from error
        outputs, choices = first_tensor(result), getattr(self.space, "n", None)
        width = int(choices or np.prod(self.space.shape))
        if outputs is None or outputs.numel() not in (width, width * len(self.seen)):
            raise InputError(f"The model does not give {width} outputs a step, for {self.space}. Pass policy=.")
        last = outputs.reshape(-1, width)[-1].detach().float().cpu().numpy()
        if choices:
            return self.space.start + last.argmax()
        return last.reshape(self.space.shape).clip(self.space.low, self.space.high)


def _tensors(observation: Any, like: Tensor) -> Any:
    """As `collect_episodes` holds them: images as bytes, a discrete observation as a token, and no text."""
    if isinstance(observation, Mapping):
        return {name: _tensors(part, like) for name, part in observation.items() if not isinstance(part, str)}
    values = torch.tensor(np.ascontiguousarray(observation)).reshape(np.shape(observation))
    whole = not values.is_floating_point() and (values.ndim == 0 or (values.ndim > 1 and values.dtype == torch.uint8))
    return values.to(like.device) if whole else values.to(like)


def _batch(steps: list[Any]) -> Any:
    if isinstance(steps[0], Mapping):
        return {name: _batch([step[name] for step in steps]) for name in steps[0]}
    return torch.stack(steps)[None]
