"""A layer's units: all the values that it gives at a step, or some of them, or their means over patches."""

from dataclasses import dataclass
from math import isqrt, prod
from typing import Self

import numpy as np
import torch
from torch import Tensor

from inherited_learned.auditing.arrays import MOST_UNITS
from inherited_learned.auditing.layers import Reduction
from inherited_learned.errors import InputError
from inherited_learned.models.model import StateEdit

WIDEST_MAP = 1024  # units; a convolutional map with more is pooled, unless its name says how to reduce it


@dataclass(frozen=True, eq=False)
class Units:
    """Reads the units from a layer's result, for any batch and any number of steps, and edits the result by them."""

    shape: tuple[int, ...]  # of the values at one step
    channels_first: bool = False  # whether the result is `(batch, channels, time, ...)`
    members: Tensor | None = None  # which of the flattened values count; None if each is a unit
    owners: Tensor | None = None  # the unit that each member is averaged into
    words: str = ""

    @classmethod
    def of(cls, shape: tuple[int, ...], reduction: Reduction | None, name: str, *, channels_first: bool) -> Self:
        """The same for every network of one architecture. A layer that is left too wide is refused."""
        if reduction is None and len(shape) > 2 and prod(shape) > WIDEST_MAP:
            reduction = Reduction("pool", max(isqrt(WIDEST_MAP // prod(shape[:-2])), 1))
        units = cls(shape, channels_first)
        if reduction is not None:
            owners, words = _owners(shape, reduction, name)
            members = np.flatnonzero(owners >= 0)
            units = cls(shape, channels_first, torch.tensor(members), torch.tensor(owners.ravel()[members]), words)
        if units.width > MOST_UNITS:
            path = name.partition(":")[0]
            fixes = {1: "", 2: f"'{path}:mean' or '{path}:token0' over its first axis, or "}
            raise InputError(
                f"Layer {name!r} has {units.width:,} units, from {shape} values a step, and an audit takes at most "
                f"{MOST_UNITS:,}. Reduce it with {fixes.get(len(shape), f'a coarser grid, as in {path}:pool1, or ')}"
                f"'{path}:sample1024' for a fixed random sample of them."
            )
        return units

    @property
    def width(self) -> int:
        """How many units there are."""
        return prod(self.shape) if self.owners is None else int(self.owners.max()) + 1

    def read(self, result: Tensor) -> Tensor:
        """`(..., units)`, with the result's own axes of batch and time."""
        values = self._flattened(result)
        if self.owners is None:
            return values
        owners, chosen = self.owners.to(values.device), values[..., self.members]
        chosen = chosen.to(torch.promote_types(chosen.dtype, torch.float32))
        sums = chosen.new_zeros(*chosen.shape[:-1], self.width).scatter_add_(-1, owners.expand_as(chosen), chosen)
        return sums / owners.bincount()

    def through(self, edit: StateEdit) -> StateEdit:
        """An edit of the result that changes its units as `edit` does. Each member moves as far as its unit."""

        def edited(result: Tensor) -> Tensor:
            before = self.read(result)
            values = edit(before)
            if self.owners is not None:
                change, values = values - before, self._flattened(result).clone()
                values[..., self.members] += change[..., self.owners].to(values)
            values = values.unflatten(-1, self.shape)
            return values.transpose(1, 2).contiguous() if self.channels_first else values

        return edited

    def _flattened(self, result: Tensor) -> Tensor:
        result = result.transpose(1, 2) if self.channels_first else result
        if result.shape[-len(self.shape) :] != self.shape:
            raise InputError(
                f"The layer gave {self.shape} values a step at first, and then a result of shape "
                f"{tuple(result.shape)}. Name one whose width does not depend on the length of the episode."
            )
        return result.flatten(-len(self.shape))


def _owners(shape: tuple[int, ...], reduction: Reduction, name: str) -> tuple[np.ndarray, str]:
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
