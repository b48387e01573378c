"""Run a policy over recorded episodes, and return flat arrays in the episodes' own order."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from inherited_learned.data.episodes import Edit, Episodes
from inherited_learned.errors import InputError
from inherited_learned.models.batch import Batcher
from inherited_learned.models.model import Model, StateEdit
from inherited_learned.models.noise import Call, Noise, draws_in_evaluation, noisy_parts, updated_by_noise
from inherited_learned.models.policies import Policy

_SEQUENCES_AT_ONCE = 128
_SEQUENCES_STEPWISE = 512  # a step costs about the same for few sequences as for many


class Replay(NamedTuple):
    """A network's states and policy at every step."""

    states: np.ndarray  # (steps, hidden)
    probabilities: np.ndarray  # (steps, actions) float64; with continuous actions, the amounts

    @property
    def outputs(self) -> np.ndarray:
        """The second field, by a name that suits both kinds of action."""
        return self.probabilities


@torch.no_grad()
def replay(model: Model, episodes: Episodes | Batcher, *, edit: Edit | None = None) -> Replay:
    """Each episode starts from the initial state, without dropout. An edit, such as a lesion, acts at every step."""
    batcher = episodes if isinstance(episodes, Batcher) else Batcher.of(episodes, model.device)
    states = torch.empty(batcher.episodes.steps, model.hidden_size)
    logits = torch.empty(len(states), model.actions)
    by_length = np.argsort(-batcher.episodes.lengths, kind="stable")
    if model.own_noise is not None and edit is None:
        edit = _unchanged  # by the path that a lesion takes, so that both draw the same noise at each step
    at_once = _SEQUENCES_AT_ONCE if edit is None or not model.propagates else _SEQUENCES_STEPWISE
    with model.analysed():
        for start in range(0, len(by_length), at_once):
            batch = batcher.batch(by_length[start : start + at_once])
            rows = batch.rows.cpu()
            packed = model(batch)[:2] if edit is None else model.lesioned(batch, on_tensors(edit, rows.numpy()))
            states[rows], logits[rows] = (part.cpu() for part in packed)
    outputs = logits.double() if model.is_continuous else logits.double().softmax(dim=1)
    return Replay(states.numpy(), outputs.numpy())


def on_tensors(edit: Edit, rows: np.ndarray | None = None) -> StateEdit:
    """The edit as a model takes it. `rows` number the states in the order that they come; play has none."""
    done = 0

    def edited(states: torch.Tensor) -> torch.Tensor:
        nonlocal done
        steps = np.full(len(states), -1) if rows is None else rows[done : done + len(states)]
        done += len(states)
        return torch.as_tensor(edit(states.cpu().numpy(), steps), dtype=states.dtype, device=states.device)

    return edited


def _unchanged(states: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return states.copy()


def training_noise(make: Callable[[], Model], episodes: Episodes) -> tuple[str, ...]:
    """The parts of a network that draw noise in training mode, and that an analysis is to run in that mode."""
    return noisy_parts(make, _first_steps(episodes)) if make().keeps_its_noise else ()


def noise_of(make: Callable[[], Model], episodes: Episodes, seed: int, *, in_training: bool) -> Noise | None:
    """How a network that `make` builds is to draw its noise in an analysis; None if it has none.

    in_training: whether to turn on what it draws only in training mode. The rest is always on.
    """
    if not make().keeps_its_noise:
        return None
    call = _first_steps(episodes)
    parts = training_noise(make, episodes) if in_training else ()
    if parts and (updated := updated_by_noise(make, call, parts)):
        raise InputError(
            f"The module that draws the network's noise also updates {updated[0]} in training mode, which an audit "
            "must not do. Keep the normalisation in a submodule of its own, or set analysis.noise=false."
        )
    return Noise(parts, seed) if parts or draws_in_evaluation(make, call) else None


def with_noise(model: Model, noise: Noise | None) -> Model:
    """This very model, which `replay` then runs with that noise."""
    if noise is not None:
        model.own_noise = noise
        if isinstance(model, Policy):
            model.dropout = 0.0  # which its compiled head would apply, if the noise puts the policy in training mode
    return model


def _first_steps(episodes: Episodes) -> Call:
    batch = Batcher.of(episodes.select([0, len(episodes) - 1])).batch(np.arange(2), stop=3)

    def call(model: Model) -> torch.Tensor:
        model.fused = False  # three steps are not worth compiling a kernel for
        return model.run(batch, model.carry_for(batch, None))[0]

    return call
