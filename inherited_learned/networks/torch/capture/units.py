"""A layer's units: all the values that it gives at a step, or some of them, or their means over patches."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import isqrt, prod
from typing import Self

import numpy as np
import torch
from torch import Tensor

from inherited_learned.data.arrays import as_array
from inherited_learned.errors import InputError
from inherited_learned.models.model import StateEdit
from inherited_learned.networks.arrays import MOST_UNITS
from inherited_learned.networks.torch.capture.layers import Reduction
from inherited_learned.networks.torch.capture.layouts import Layout, Shape

WIDEST_MAP = 1024  # units; a convolutional map with more is pooled, unless its name says how to reduce it


@dataclass(frozen=True, eq=False)
class Units:
    """Reads the units from a layer's result, for any batch and any number of steps, and edits the result by them."""

    layout: Layout
    members: Tensor | None = None  # which of the flattened values count; None if each is a unit
    owners: Tensor | None = None  # the unit that each member is averaged into
    words: str = ""

    @classmethod
    def of(cls, layout: Layout, reduction: Reduction | None, name: str) -> Self:
        """The same for every network of one architecture. A layer that is left too wide is refused."""
        shape = layout.shape
        if reduction is None and is_pooled(shape, None):
            reduction = Reduction("pool", max(isqrt(WIDEST_MAP // prod(shape[:-2])), 1))
        units = cls(layout)
        if reduction is not None:
            owners, words = _owners(shape, reduction, name)
            members = np.flatnonzero(owners >= 0)
            units = cls(layout, torch.tensor(members), torch.tensor(owners.ravel()[members]), words)
        if units.width > MOST_UNITS:
            path = name.partition(":")[0]
            fixes = {1: "", 2: f"'{path}:mean' or '{path}:token0' over its first axis, or "}
            raise InputError(
                f"Layer {name!r} has {units.width:,} units, from {shape} values a step, and an audit takes at most "
                f"{MOST_UNITS:,}. Reduce it with {fixes.get(len(shape), f'a coarser grid, as in {path}:pool1, or ')}"
                f"'{path}:sample1024' for a fixed random sample of them."
            )
        return units

    @cached_property
    def width(self) -> int:
        """How many units there are."""
        return prod(self.layout.shape) if self.owners is None else int(self.owners.max()) + 1

    def read(self, result: Tensor) -> np.ndarray:
        """`(..., units)`, with the result's own axes of batch and time. It may share the result's memory."""
        values = self.layout.values(result)
        if self.owners is None:
            return as_array(values)
        chosen = values[..., self.members].cpu()  # on a GPU, `scatter_add_` adds in another order each time
        chosen = chosen.to(torch.promote_types(chosen.dtype, torch.float32))
        sums = chosen.new_zeros(*chosen.shape[:-1], self.width).scatter_add_(-1, self.owners.expand_as(chosen), chosen)
        return as_array(sums / self.owners.bincount())

    def through(self, edit: Callable[[np.ndarray], np.ndarray]) -> StateEdit:
        """An edit of the result that changes its `(n, units)` as `edit` does. Each member moves as far as its unit."""

        def edited(result: Tensor) -> Tensor:
            before = self.read(result).reshape(-1, self.width)
            if self.owners is None:
                return self.layout.restored(_tensor_like(edit(before), result), result)
            change = _tensor_like(edit(before.copy()) - before, result)
            values = self.layout.values(result).reshape(len(before), -1).clone()
            values[:, self.members] += change[:, self.owners]
            return self.layout.restored(values, result)

        return edited


def is_pooled(shape: Shape, reduction: Reduction | None) -> bool:
    """Whether the last two axes are averaged over a grid, on request or because the map is wide."""
    if reduction is None:
        return len(shape) > 2 and prod(shape) > WIDEST_MAP
    return reduction.kind == "pool"


def _tensor_like(values: np.ndarray, like: Tensor) -> Tensor:
    """With no copy, where that can be."""
    if not (isinstance(values, np.ndarray) and values.flags.c_contiguous and values.flags.writeable):
        values = np.array(values, order="C")
    return torch.from_numpy(values).to(like)


def _owners(shape: Shape, reduction: Reduction, name: str) -> tuple[np.ndarray, str]:
    """Each value's unit, or -1 if it is left out; and that in words."""
    kind, number, size = reduction.kind, reduction.number, prod(shape)
    owners = np.full(shape, -1)
    if kind == "sample":
        chosen = np.sort(np.random.default_rng(0).permutation(size)[:number])
        owners.flat[chosen] = np.arange(len(chosen))
        return owners, f"a fixed random sample of {len(chosen):,} of its {size:,} values"
    if kind == "head":
        if shape[-1] % reduction.heads:
            raise InputError(f"Layer {name!r} has {shape[-1]} values, which {reduction.heads} heads cannot share.")
        head = np.split(owners, reduction.heads, axis=-1)[number]
        head[...] = np.arange(head.size).reshape(head.shape)
        return owners, f"head {number} of {reduction.heads}"
    if len(shape) < 2 or (kind == "token" and number >= shape[0]):
        raise InputError(f"Layer {name!r} gives {shape} values a step, so ':{kind}' cannot reduce it. Leave that out.")
    if kind == "pool":
        rows, columns = (np.arange(side) * min(number, side) // side for side in shape[-2:])
        grid, channels = (rows[-1] + 1, columns[-1] + 1), np.arange(prod(shape[:-2]))[:, None, None]
        owners = (channels * grid[0] + rows[:, None]) * grid[1] + columns
        return owners.reshape(shape), f"its {shape} map averaged over a grid of {grid[0]} × {grid[1]}"
    owners[number if kind == "token" else ...] = np.arange(size // shape[0]).reshape(shape[1:])
    return owners, f"token {number} of {shape[0]}" if kind == "token" else f"the mean of its {shape[0]} tokens"
