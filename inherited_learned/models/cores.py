"""Run any recurrent core that is built and called as `torch.nn.GRU` is, on packed batches.

`core(x, state)` takes `(time, batch, inputs)` and gives `(states, state)`. The state is None at the start, and then
whatever the core returned last: a tensor `(batch, units)` or `(layers, batch, units)`, or a tuple of these.
"""

import math
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.utils._pytree import TreeSpec, tree_flatten, tree_leaves, tree_unflatten

from inherited_learned.errors import InputError
from inherited_learned.models.seeding import seeded

CONVENTION = "Like torch.nn.GRU, a core is built as Core(input_size, hidden_size, **keys) and called as core(x, state)."
_TIME, _BATCH = 5, 7  # of the trial; they differ, so that a core which swaps them is found


@dataclass(frozen=True)
class CoreLayout:
    """How a core's state lies in a carry, which has one row for each sequence. A carry of no width is the start."""

    structure: TreeSpec
    shapes: list[tuple[int, ...]]  # of each tensor, without its batch axis
    dtypes: list[torch.dtype]
    exposed: tuple[int, ...] = ()  # the columns at which a copy of the latest states begins, if later steps read it
    noisy: bool = False  # whether it draws random numbers in evaluation mode too

    @classmethod
    @torch.no_grad()
    def of(cls, core: nn.Module, spare: nn.Module, width: int) -> Self:
        """Found by trying the core, which is refused if it breaks the convention. `spare` is a copy to spoil."""
        with seeded(0):
            x = torch.randn(_TIME, _BATCH, width)
            before = torch.get_rng_state()
            states, state = _tried(core.eval(), x)
            noisy = not torch.equal(before, torch.get_rng_state())
            parts, structure = tree_flatten(state)
            shapes = [(*part.shape[:-2], part.shape[-1]) for part in parts]
            layout = cls(structure, shapes, [part.dtype for part in parts], noisy=noisy)
            # The same steps in pieces, with a sequence that ends early.
            pieces = layout.scan(
                core, torch.cat([x[0], x[1], *x[2:, :-1]]), [_BATCH] * 2 + [_BATCH - 1] * 3, x[0, :, :0]
            )
            if not noisy and not torch.allclose(pieces[0][1 - _BATCH :], states[-1, :-1], rtol=1e-3, atol=1e-4):
                raise InputError(
                    "The core gives other states when a sequence comes in two calls. It must put time first, read no "
                    "later step, and keep all its memory in the state that it returns and is given."
                )
            core.train()
            return replace(layout, exposed=layout._exposed(spare.eval(), x))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # it never changes, and PyTorch warns when a tree's structure is copied

    def scan(self, core: nn.Module, inputs: Tensor, sizes: list[int], carry: Tensor) -> tuple[Tensor, Tensor]:
        """The states at every packed step, and each sequence's last carry.

        The core is called once for each stretch in which no sequence ends, so it never sees padding.
        """
        stretches = [(len(list(times)), size) for size, times in groupby(sizes)]
        states, ended = [], list[Tensor]()
        for rows, (steps, size) in zip(inputs.split([math.prod(each) for each in stretches]), stretches, strict=True):
            ended.insert(0, carry[size:])
            found, state = core(rows.unflatten(0, (steps, size)), self._state(carry[:size]))
            states.append(found.flatten(0, 1))
            carry = self._carry(state)
        return torch.cat(states), torch.cat([carry, *ended[:-1]])

    def with_states(self, states: Tensor, carry: Tensor) -> Tensor:
        """The carry with these states in place of its own."""
        for start in self.exposed:
            carry = torch.cat([carry[:, :start], states, carry[:, start + states.shape[1] :]], dim=1)
        return carry

    def _carry(self, state: Any) -> Tensor:
        return torch.cat([part.movedim(-2, 0).flatten(1) for part in tree_leaves(state)], dim=1)

    def _state(self, carry: Tensor) -> Any:
        if not carry.shape[1]:
            return None
        columns = carry.split([math.prod(shape) for shape in self.shapes], dim=1)
        parts = [
            part.unflatten(1, shape).movedim(0, -2).to(dtype).clone(memory_format=torch.contiguous_format)
            for part, shape, dtype in zip(columns, self.shapes, self.dtypes, strict=True)
        ]
        return tree_unflatten(parts, self.structure)

    def _exposed(self, spare: nn.Module, x: Tensor) -> tuple[int, ...]:
        spare(x, None)
        for parameter in spare.parameters():  # at step 0, a gain of 1 could pass for no gain at all
            parameter.add_(torch.rand_like(parameter), alpha=0.05 / max(parameter.shape[-1:], default=1))
        states, state = spare(x, None)
        carry, width, starts, end = self._carry(state), x.shape[2], list[int](), 0
        for shape in self.shapes:
            first, end = end, end + math.prod(shape)
            places = range(first, end - width + 1, width)
            starts += [start for start in places if torch.equal(carry[:, start : start + width], states[-1])][-1:]
        edited = replace(self, exposed=tuple(starts)).with_states(torch.rand_like(states[-1]), carry)
        outcomes = []
        for each in (carry, edited):
            with seeded(0):
                outcomes.append(spare(x, self._state(each))[0])
        return () if torch.equal(*outcomes) else tuple(starts)


def _tried(core: nn.Module, x: Tensor) -> tuple[Tensor, Any]:
    found = core(x, None)
    if not (isinstance(found, tuple | list) and len(found) == 2 and isinstance(found[0], Tensor)):
        raise InputError(f"The core returned a {type(found).__name__}. Return (states, state), as torch.nn.GRU does.")
    states, state = found
    if states.shape != x.shape or states.dtype != x.dtype:
        raise InputError(
            f"For x of shape {tuple(x.shape)}, the core's states are {tuple(states.shape)} of {states.dtype}. "
            "They must be (time, batch, hidden_size) of torch.float32."
        )
    for part in tree_leaves(state) or [state]:
        if not (isinstance(part, Tensor) and part.ndim in (2, 3) and part.shape[-2] == _BATCH):
            held = f"the shape {tuple(part.shape)}" if isinstance(part, Tensor) else f"a {type(part).__name__}"
            raise InputError(
                f"For {_TIME} steps of {_BATCH} sequences, the core's state has {held}. Put time first, and return "
                "(batch, hidden), (layers, batch, hidden) or a tuple of these."
            )
    if not states.isfinite().all():
        raise InputError("The untrained core's states are not finite. Check its initial weights and its keys.")
    return states, state
