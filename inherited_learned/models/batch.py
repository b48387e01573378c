"""Batches without padding: sequences sorted by length and laid out time-major, as in a `PackedSequence`."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from inherited_learned.data.episodes import Episodes, distinct_rows
from inherited_learned.data.observations import bytes_scaled

# With more distinct observations than this, a batch's own rows are cheaper to embed than the whole table.
_LARGEST_TABLE = 512


@dataclass(frozen=True, eq=False)
class Batch:
    """The observation at packed step `i` is `table[codes[i]]`."""

    table: torch.Tensor  # (distinct, features)
    codes: torch.Tensor  # (steps,)
    sizes: np.ndarray  # (time,): how many sequences are still running
    rows: torch.Tensor  # (steps,): each packed step's row in the flat arrays of its Episodes

    @property
    def lengths(self) -> np.ndarray:
        """(sequences,), longest first."""
        return np.searchsorted(-self.sizes, -np.arange(self.sizes[0]))

    def padded(self, packed: torch.Tensor) -> torch.Tensor:
        """`(sequences, time, ...)` from one row a packed step, with zeros after each sequence's end."""
        return pad_packed_sequence(PackedSequence(packed, torch.from_numpy(self.sizes)), batch_first=True)[0]

    def packed(self, padded: torch.Tensor) -> torch.Tensor:
        """The inverse of `padded`."""
        return pack_padded_sequence(padded, torch.from_numpy(self.lengths), batch_first=True).data

    @property
    def last_steps(self) -> np.ndarray:
        """(sequences,): the packed step at which each ends."""
        return (self.sizes.cumsum() - self.sizes)[self.lengths - 1] + np.arange(self.sizes[0])


def single_step(table: torch.Tensor, codes: torch.Tensor | None = None) -> Batch:
    """One step of as many sequences as there are codes, or else as `table` has rows."""
    rows = torch.arange(len(table if codes is None else codes), device=table.device)
    if codes is not None and len(table) > len(codes):
        table, codes = table[codes], None
    return Batch(table, rows if codes is None else codes, np.array([len(rows)]), rows)


@dataclass(frozen=True, eq=False)
class Batcher:
    """Cuts batches out of one set of episodes."""

    episodes: Episodes
    table: torch.Tensor
    codes: torch.Tensor

    @classmethod
    def of(cls, episodes: Episodes, device: torch.device | str = "cpu") -> Self:
        """With each distinct observation held once, on `device`. An image is one flat row, with bytes from 0 to 1."""
        table, codes = distinct_rows(episodes.observations.reshape(episodes.steps, -1))
        return cls(episodes, torch.from_numpy(bytes_scaled(table)).to(device), torch.from_numpy(codes).to(device))

    @classmethod
    def once(cls, episodes: Episodes, device: torch.device | str = "cpu") -> Self:
        """For episodes that serve one update, in which a search for repeated observations would not pay."""
        table = torch.from_numpy(bytes_scaled(episodes.observations.reshape(episodes.steps, -1)))
        return cls(episodes, table.to(device, torch.float32), torch.arange(episodes.steps, device=device))

    def batch(self, chosen: np.ndarray, start: int = 0, stop: int | None = None) -> Batch:
        """Steps `start:stop` of the chosen episodes, longest first. Episodes that have ended are left out."""
        lengths = self.episodes.lengths[chosen]
        order = np.argsort(-lengths, kind="stable")
        times = np.arange(start, lengths.max() if stop is None else min(stop, lengths.max()))[:, None]
        running = times < lengths[order]
        rows = torch.from_numpy((self.episodes.offsets[chosen[order]] + times)[running]).to(self.table.device)
        table, codes = self.table, self.codes.index_select(0, rows)
        if len(table) > _LARGEST_TABLE:
            table, codes = table[codes], torch.arange(len(rows), device=rows.device)
        return Batch(table, codes, running.sum(axis=1), rows)
