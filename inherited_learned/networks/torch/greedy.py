"""A user's module as a policy, which takes the action that the module rates highest."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from inherited_learned.data.arrays import as_array
from inherited_learned.data.observations import parts_of
from inherited_learned.errors import InputError, describe
from inherited_learned.networks.torch.capture.hooks import first_tensor
from inherited_learned.networks.torch.capture.precision import first_weight
from inherited_learned.networks.torch.capture.replayer import Forward, Replayer


class Memory(NamedTuple):
    """What a policy keeps from one step of an episode to the next."""

    seen: tuple[Any, ...] = ()  # the steps that the model was given
    state: Any = None  # a stateful model's own
    time_last: bool = False  # whether the outputs are (1, outputs, time), as a convolution's are


@dataclass(frozen=True, eq=False)
class Greedy:
    """Plays by Stable-Baselines3's `predict`, so that one model can play in many lanes.

    Attributes:
        model: the module.
        space: of the actions.
        forward: is given the model and the episode so far. With None, a step is `outputs, state = model(x, state)`.
        replayer: the audit's, if there is one. The inputs then have the form that they have in the audit.
    """

    model: nn.Module
    space: Any
    forward: Forward | None
    replayer: Replayer | None

    def predict(self, observation: Any, state: Any, episode_start: Any, deterministic: bool) -> tuple[Any, Memory]:
        """The action, and the memory for the next step."""
        outputs, memory = self.outputs(observation, state)
        return self.action(outputs, None), memory

    def outputs(self, observation: Any, memory: Memory | None) -> tuple[np.ndarray | None, Memory]:
        """The model's outputs for the newest step; or None, if they are too few or too many to give an action."""
        seen, state, time_last = memory or Memory()
        step = self._tensors(observation)
        timeless = self.replayer is not None and self.replayer.merged
        seen = (step,) if self.forward is None or timeless else (*seen, step)
        try:
            if self.forward is None:
                result, state = self.model(_stacked(seen, (1, -1)), state)
            else:
                result = self.forward(self.model, _stacked(seen, (1,) if timeless else (1, -1)))
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"The model could not play: {describe(error)}. Pass policy= to say how.") from error
        outputs = first_tensor(result)
        if outputs is None or outputs.numel() not in (self._width, self._width * len(seen)):
            return None, Memory(seen, state)
        if memory is None:  # with one step, the axes cannot be mistaken
            time_last = outputs.shape == (1, self._width, 1)
        steps = outputs.reshape(self._width, -1).T if time_last else outputs.reshape(-1, self._width)
        return as_array(steps[-1]), Memory(seen, state, time_last)

    def action(self, outputs: np.ndarray | None, mask: np.ndarray | None) -> Any:
        """The best that the mask allows; or, where actions are continuous, the outputs within their bounds."""
        space = self.space
        if not (self._choices or hasattr(space, "low")):
            raise InputError(f"There is more than one way to read outputs as an action of {space}. Pass policy=.")
        if outputs is None:
            raise InputError(
                f"The model does not give {self._width} outputs a step, for {space}. Let forward= return them first, "
                "or pass policy=."
            )
        if not self._choices:
            return outputs.reshape(space.shape).clip(space.low, space.high)
        if mask is not None:
            if mask.size != outputs.size:
                raise InputError(
                    f"action_masks() gives {mask.size} values. Give one for each of {outputs.size} scores."
                )
            outputs = np.where(mask.ravel(), outputs, -np.inf)
        best = [scores.argmax() for scores in np.split(outputs, np.cumsum(self._choices)[:-1])]
        return np.reshape(best, space.shape) + getattr(space, "start", 0)

    @cached_property
    def _choices(self) -> list[int]:
        """How many there are for each discrete action. Their scores lie side by side."""
        if hasattr(self.space, "nvec"):
            return self.space.nvec.ravel().tolist()
        return [int(self.space.n)] if hasattr(self.space, "start") else []

    @cached_property
    def _width(self) -> int:
        return sum(self._choices) or int(np.prod(self.space.shape or ()))

    @cached_property
    def _like(self) -> Tensor:
        """Has the device and the type of the inputs that are floats."""
        weight = first_weight(self.model)
        return weight.new_zeros(0, dtype=self.replayer.dtype if self.replayer else weight.dtype)

    def _tensors(self, observation: Any, name: str = "") -> Any:
        """As `collect_episodes` holds them: images as bytes, a discrete observation as a token, and no text."""
        if isinstance(observation, Mapping):
            return {key: self._tensors(part, key) for key, part in observation.items() if not isinstance(part, str)}
        values = torch.tensor(np.ascontiguousarray(observation)).reshape(np.shape(observation))
        if values.ndim == 0 and values.is_floating_point() and not name:
            values = values[None]  # one feature
        return values.to(self._like.device) if self._stays_whole(values, name) else values.to(self._like)

    def _stays_whole(self, values: Tensor, name: str) -> bool:
        if values.is_floating_point():
            return False
        if self.replayer and self.replayer.bytes_as_floats and values.dtype == torch.uint8:
            return False
        recorded = parts_of(self.replayer.episodes.observations) if self.replayer else {}
        if name and name in recorded:
            return recorded[name].dtype.kind != "f"
        return values.ndim == 0 or (values.ndim > 1 and values.dtype == torch.uint8)


class MaskedGreedy(Greedy):
    """Chooses only among the actions that the environment allows."""

    def predict(
        self, observation: Any, state: Any, episode_start: Any, deterministic: bool, action_masks: Any = None
    ) -> tuple[Any, Memory]:
        """The action, and the memory for the next step."""
        outputs, memory = self.outputs(observation, state)
        return self.action(outputs, action_masks), memory


def _stacked(steps: tuple[Any, ...], axes: tuple[int, ...]) -> Any:
    """One batch, with these first axes."""
    if isinstance(steps[0], Mapping):
        return {name: _stacked(tuple(step[name] for step in steps), axes) for name in steps[0]}
    return torch.stack(steps).reshape(*axes, *steps[0].shape)
