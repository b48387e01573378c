"""The group `objective`: a loss of the user's own, as a function of a `ForwardPass`. Ours is written so too."""

from typing import Annotated

import torch
from torch import Tensor

from inherited_learned.components.component import Component
from inherited_learned.components.options import FromZero, Options, canonical, fields_of, whole
from inherited_learned.errors import InputError
from inherited_learned.training.examples import ForwardPass, Loss

CONVENTION = "An objective is called as loss(run, **keys) with an il.ForwardPass, and returns a tensor of one number."
_OUTPUTS = "outputs"


class _Ours(Options):
    """The key of an objective's YAML file that sizes the network."""

    outputs: Annotated[int, whole(1, 256)] | None = None


def activity(run: ForwardPass, penalty: FromZero) -> Tensor:
    """The objective `activity`: the usual loss, plus a multiple of the states' mean square."""
    return run.loss + penalty * run.states[run.mask].square().mean()


def checked_objective(objective: Component) -> Component:
    """With its options in canonical form."""
    objective.require_known_keys(1, beside=(_OUTPUTS,))
    with objective.blamed(""):
        ours = canonical(
            _Ours, {key: objective.options[key] for key in {_OUTPUTS} & {*objective.options}}, "objective."
        )
    own = _as_called(objective).checked("run")
    return own.with_options({**own.options, **ours})


def outputs_of(objective: Component) -> int | None:
    """How many outputs it asks of the network, if it says."""
    return objective.options.get(_OUTPUTS)


def loss_of(objective: Component) -> Loss:
    """A function whose mistakes name the objective's file."""
    called = _as_called(objective)

    def loss(run: ForwardPass) -> Tensor:
        with called.blamed(CONVENTION):
            value = called(run)
            if not isinstance(value, Tensor) or value.numel() != 1:
                found = f"the shape {tuple(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"
                raise InputError(f"It returned {found}. {CONVENTION}")
            if torch.is_grad_enabled() and not value.requires_grad:
                raise InputError("Its loss has no gradient. Compute it from run.outputs or run.states, with PyTorch.")
        return value.reshape(())

    return loss


def _as_called(objective: Component) -> Component:
    if _OUTPUTS in fields_of(objective.model(1)):
        return objective
    return objective.with_options({key: value for key, value in objective.options.items() if key != _OUTPUTS})
