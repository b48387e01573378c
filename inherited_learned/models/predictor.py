"""A small recurrent network that is trained directly on a label, to show how much of it the inputs can tell."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from inherited_learned.models import fused
from inherited_learned.models.batch import Batch


class Predictor(nn.Module):
    """An embedding, a GRU and a two-layer head, which also reads the embedding.

    The last columns of a batch's table are tokens, one for each of `vocabularies`, and the rest are features. The
    weights are drawn from `generator` alone, so one can be made on any thread.
    """

    def __init__(
        self,
        features: int,
        vocabularies: Sequence[int],
        outputs: int,
        *,
        units: int,
        directions: int,
        generator: torch.Generator,
    ) -> None:
        super().__init__()
        with torch.device("meta"):
            self.embed = nn.Linear(max(features, 1), units)
            self.tables = nn.ModuleList(nn.Embedding(size, units) for size in vocabularies)
            self.forwards = nn.GRU(units, units)
            self.backwards = nn.GRU(units, units) if directions > 1 else None
            self.hidden = nn.Linear((1 + directions) * units, units)
            self.out = nn.Linear(units, outputs)
        self.features, self.units = features, units
        self.to_empty(device="cpu")
        self._initialise(generator)

    def forward(self, batch: Batch) -> Tensor:
        """`(steps, outputs)`, in the batch's packed order."""
        table = batch.table
        drive = self.embed(table[:, : self.features]) if self.features else self.embed.bias
        for tokens, embedding in zip(table[:, self.features :].long().T, self.tables, strict=True):
            drive = drive + embedding(tokens)
        embedded = nn.functional.gelu(drive)
        initial = embedded.new_zeros(int(batch.sizes[0]), self.units)
        parts = [embedded[batch.codes], fused.gru_scan(self.forwards.parameters(), embedded, batch, initial)[0]]
        if self.backwards:
            mirror = _mirrored(batch)
            mirrored = replace(batch, codes=batch.codes[mirror])
            parts.append(fused.gru_scan(self.backwards.parameters(), embedded, mirrored, initial)[0][mirror])
        return self.out(self.hidden(torch.cat(parts, dim=1)).relu())

    @torch.no_grad()
    def _initialise(self, generator: torch.Generator) -> None:
        for name, weight in self.named_parameters():
            # A token that training never meets then adds nothing, and the first predictions are those of chance.
            if name.startswith(("tables", "out")):
                weight.zero_()
            else:
                weight.normal_(std=weight.shape[-1] ** -0.5, generator=generator)
            if name.endswith("bias_hh_l0"):  # the units start with memories of 1 to 50 steps (Tallec and Ollivier 2018)
                weight[self.units : 2 * self.units] = torch.linspace(-1, 4, self.units)


def _mirrored(batch: Batch) -> Tensor:
    """For each packed step, the one that lies as far from the other end of its sequence."""
    starts = batch.sizes.cumsum() - batch.sizes
    time = np.repeat(np.arange(len(batch.sizes)), batch.sizes)
    sequence = np.arange(len(time)) - starts[time]
    return torch.from_numpy(starts[batch.lengths[sequence] - 1 - time] + sequence)
