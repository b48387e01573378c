"""The gated Transformer-XL of Parisotto et al. (2020), on packed batches.

Projections, gates and feed-forward layers see real steps only. In plain PyTorch, attention pads each sequence to the
longest of those that are nearly as long. The compiled kernels pad nothing, and serve sequences that fit the memory.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from inherited_learned.kernels.lanes import WIDTH
from inherited_learned.models import gtrxl_fused
from inherited_learned.models.batch import Batch

_GATE_BIAS = 2.0  # starts each gate near the identity, as in their paper
_ALIKE = 0.8  # a bucket's shortest sequence over its longest
_SHORT = 12  # up to this length, padding costs less than another bucket would
_SCORES_AT_ONCE = 2**17  # for each head; more would fall out of the cache
_QUERIES_AT_ONCE = 64  # a block of queries skips the keys that lie wholly in its future or beyond its memory


@dataclass(frozen=True, eq=False)
class Buckets:
    """A packed batch's steps, regrouped into rectangles of sequences with similar lengths."""

    shapes: list[tuple[int, int]]  # (sequences, steps) of each rectangle, longest first
    source: Tensor  # for each place in the rectangles, its packed step; padding repeats the sequence's last
    place: Tensor  # for each packed step, its place in the rectangles

    @classmethod
    def of(cls, sizes: np.ndarray, device: torch.device) -> Self:
        """For a batch with these numbers of running sequences."""
        lengths, starts = (sizes[:, None] > np.arange(sizes[0])).sum(axis=0), np.cumsum(sizes) - sizes
        shapes, source, real, first = [], [], [], 0
        while first < len(lengths):
            longest = int(lengths[first])
            alike = int((lengths[first:] >= (_ALIKE * longest if longest > _SHORT else 0)).sum())
            count = min(alike, max(_SCORES_AT_ONCE // (longest * min(longest, _QUERIES_AT_ONCE)), 1))
            times, own = np.arange(longest), lengths[first : first + count, None]
            source.append((starts[np.minimum(times, own - 1)] + np.arange(first, first + count)[:, None]).ravel())
            real.append((times < own).ravel())
            shapes.append((count, longest))
            first += count
        flat, kept = np.concatenate(source), np.flatnonzero(np.concatenate(real))
        place = kept[np.argsort(flat[kept])]
        return cls(shapes, torch.from_numpy(flat).to(device), torch.from_numpy(place).to(device))

    def rectangles(self, table: Tensor, codes: Tensor | None) -> list[Tensor]:
        """Packed steps, given as `table[codes]` or as the table itself, as `(sequences, steps, width)` tensors."""
        rows = table.index_select(0, self.source if codes is None else codes[self.source])
        parts = rows.split([count * steps for count, steps in self.shapes])
        return [part.unflatten(0, shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def packed(self, rectangles: list[Tensor]) -> Tensor:
        """The inverse of `rectangles`."""
        return torch.cat([part.flatten(0, 1) for part in rectangles]).index_select(0, self.place)


class GTrXL(nn.Module):
    """Each step attends to itself and to at most `memory` earlier steps, in every layer."""

    def __init__(self, width: int, *, layers: int = 2, heads: int = 4, memory: int = 200) -> None:
        super().__init__()
        self.memory = memory
        self.layers = nn.ModuleList(_Layer(width, heads, memory) for _ in range(layers))

    def forward(self, embedded: Tensor, batch: Batch, past: Tensor, fused: bool = False) -> tuple[Tensor, Tensor]:
        """The top layer's output at each packed step, and the memory of the sequences that run to the batch's end.

        Memory is `(sequences, layers, steps, width)`: the layer-normalised inputs of the most recent steps.
        """
        running, times = int(batch.sizes[-1]), len(batch.sizes)
        fused = fused and not past.shape[2] and 1 < times <= self.memory + 1 and not embedded.shape[1] % WIDTH
        buckets = None if fused else Buckets.of(batch.sizes, embedded.device)
        fresh = min(times, self.memory)
        starts = (np.cumsum(batch.sizes) - batch.sizes)[times - fresh :]
        latest = torch.from_numpy(starts + np.arange(running)[:, None]).to(embedded.device)
        # The first layer's projections are worked out once for each distinct observation.
        stream, codes, kept = embedded, batch.codes, []
        for index, layer in enumerate(self.layers):
            given = stream, codes if index == 0 else None
            if buckets is None:
                stream, inputs = cast(_Layer, layer).compiled(*given, batch)
            else:
                stream, inputs = layer(*given, past[:, index], buckets)
            kept.append(inputs[codes[latest] if index == 0 else latest])
        older = past[:running, :, max(past.shape[2] + fresh - self.memory, 0) :]
        return stream, torch.cat([older, torch.stack(kept, dim=1)], dim=2)


class _Layer(nn.Module):
    """Layer norm stands before each sub-module and not on the skip path, and a gate takes the place of each sum."""

    def __init__(self, width: int, heads: int, memory: int) -> None:
        super().__init__()
        self.attention_norm, self.attention = nn.LayerNorm(width), _RelativeAttention(width, heads, memory)
        self.attention_gate, self.feed_gate = _Gate(width), _Gate(width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, stream: Tensor, codes: Tensor | None, past: Tensor, buckets: Buckets) -> tuple[Tensor, Tensor]:
        inputs = self.attention_norm(stream)
        attended = self.attention(inputs, codes, past, buckets)
        stream = self.attention_gate(stream if codes is None else stream.index_select(0, codes), attended.relu())
        return self.feed_gate(stream, self.feed(stream).relu()), inputs

    def compiled(self, stream: Tensor, codes: Tensor | None, batch: Batch) -> tuple[Tensor, Tensor]:
        inputs = gtrxl_fused.norm(self.attention_norm, stream)
        attended = gtrxl_fused.linear(self.attention.out, self.attention.compiled(inputs, codes, batch))
        stream = self.attention_gate.compiled(stream if codes is None else stream.index_select(0, codes), attended)
        norm, widen, _, narrow = cast(Any, self.feed)
        fed = gtrxl_fused.linear(narrow, gtrxl_fused.linear(widen, gtrxl_fused.norm(norm, stream)))
        return self.feed_gate.compiled(stream, fed), inputs


class _Gate(nn.Module):
    """A GRU cell whose state is the stream and whose input is the sub-module's output."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.from_output = nn.Linear(width, 3 * width, bias=False)  # reset, update and candidate
        self.from_stream = nn.Linear(width, 2 * width, bias=False)
        self.from_reset = nn.Linear(width, width, bias=False)
        self.bias = nn.Parameter(torch.full((width,), _GATE_BIAS))

    def forward(self, stream: Tensor, output: Tensor) -> Tensor:
        # A product for each gate keeps every result contiguous, which more than halves the element-wise work.
        w_reset, w_update, w_new = self.from_output.weight.T.chunk(3, dim=1)
        u_reset, u_update = self.from_stream.weight.T.chunk(2, dim=1)
        reset = (output @ w_reset).addmm_(stream, u_reset).sigmoid_()
        update = torch.addmm(-self.bias, output, w_update).addmm_(stream, u_update).sigmoid_()
        return stream.lerp((output @ w_new).addmm_(reset * stream, self.from_reset.weight.T).tanh_(), update)

    def compiled(self, stream: Tensor, output: Tensor) -> Tensor:
        weights = [layer.weight for layer in (self.from_output, self.from_stream, self.from_reset)]
        return gtrxl_fused.gate(stream, output, weights, self.bias)


class _RelativeAttention(nn.Module):
    """Dai et al. (2019): a score is (q + u)·k + (q + v)·r, where r encodes how many steps ago the key was."""

    def __init__(self, width: int, heads: int, memory: int) -> None:
        super().__init__()
        self.heads, self.memory = heads, memory
        self.project = nn.Linear(width, 3 * width, bias=False)  # queries, keys and values
        self.position = nn.Linear(width, width, bias=False)
        self.content_bias = nn.Parameter(torch.zeros(heads, 1, width // heads))
        self.position_bias = nn.Parameter(torch.zeros(heads, 1, width // heads))
        self.out = nn.Linear(width, width, bias=False)

    def forward(self, inputs: Tensor, codes: Tensor | None, past: Tensor, buckets: Buckets) -> Tensor:
        reach = min(past.shape[1] + buckets.shapes[0][1], self.memory + 1)
        ago = self._by_head(self._distances(reach, inputs))
        if buckets.shapes[0][1] == 1:
            return self.out(self._one_step(inputs if codes is None else inputs[codes], past, ago))
        results, remembered = [], past.split([count for count, _ in buckets.shapes])
        for rectangle, before in zip(buckets.rectangles(self.project(inputs), codes), remembered, strict=True):
            if before.shape[1]:
                rectangle = torch.cat([self.project(before), rectangle], dim=1)
            queries, keys, values = rectangle.unflatten(2, (3, self.heads, -1)).permute(2, 3, 0, 1, 4).contiguous()
            blocks, end = [], before.shape[1]
            for block in queries[:, :, end:].split(_QUERIES_AT_ONCE, dim=2):
                seen = slice(max(end - self.memory, 0), end := end + block.shape[2])
                blocks.append(self._attend(block, keys[:, :, seen], values[:, :, seen], ago))
            results.append(torch.cat(blocks, dim=2).permute(1, 2, 0, 3).flatten(2))
        return self.out(buckets.packed(results))

    def compiled(self, inputs: Tensor, codes: Tensor | None, batch: Batch) -> Tensor:
        """Up to the output projection."""
        biases = torch.stack([self.content_bias.flatten(), self.position_bias.flatten()])
        projected, ago = gtrxl_fused.linear(self.project, inputs, relu=False), self._distances(len(batch.sizes), inputs)
        return gtrxl_fused.attend(
            projected, torch.arange(len(inputs)) if codes is None else codes, batch, biases, ago, self.heads
        )

    def _distances(self, reach: int, like: Tensor) -> Tensor:
        return self.position(_sinusoids(self.memory + 1, like.shape[1])[-reach:].to(like))

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor, ago: Tensor) -> Tensor:
        """All are `(heads, sequences, steps, size)`, and the queries are those of the last keys."""
        heads, count, steps, size = queries.shape
        queries, span = queries.flatten(1, 2), keys.shape[2]
        by_distance = ((queries + self.position_bias) * size**-0.5) @ ago[:, -span:].mT
        # Each query's row is shifted to line up with its keys, which brings in -inf for the future and the forgotten.
        padded = nn.functional.pad(by_distance, (span - by_distance.shape[2], steps), value=-torch.inf)
        shifted = padded.view(heads * count, -1)[:, steps - 1 : -1].unflatten(1, (steps, -1))[:, :, :span]
        content = (queries + self.content_bias).view(heads * count, steps, size)
        scores = torch.baddbmm(shifted, content, keys.flatten(0, 1).mT, alpha=size**-0.5)
        return (scores.softmax(dim=2) @ values.flatten(0, 1)).view(heads, count, steps, size)

    def _one_step(self, inputs: Tensor, past: Tensor, ago: Tensor) -> Tensor:
        """With one query it is cheaper to take that back through the key weights than to project the memory."""
        w_query, w_key, w_value = self.project.weight.unflatten(0, (3, self.heads, -1))
        queries, seen = inputs @ w_query.mT, torch.cat([past, inputs[:, None]], dim=1)
        scores = ((queries + self.content_bias) @ w_key).transpose(0, 1) @ seen.mT
        scores = scores + ((queries + self.position_bias) @ ago.mT).transpose(0, 1)
        mixed = (scores * queries.shape[2] ** -0.5).softmax(dim=2) @ seen
        return (mixed.transpose(0, 1) @ w_value.mT).transpose(0, 1).flatten(1)

    def _by_head(self, rows: Tensor) -> Tensor:
        return rows.unflatten(1, (self.heads, -1)).transpose(0, 1)


@lru_cache(maxsize=4)
def _sinusoids(count: int, width: int) -> Tensor:
    """(count, width) codes of the distances from `count - 1` down to 0."""
    angles = np.arange(count - 1, -1, -1)[:, None] / 10_000 ** (np.arange(0, width, 2) / width)
    return torch.from_numpy(np.concatenate([np.sin(angles), np.cos(angles)], axis=1)[:, :width])
