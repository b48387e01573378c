"""Repeat a small update on a GPU as one CUDA graph. Sent one by one, its kernels would mostly wait for Python."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

_WARM_UPS = 3


@dataclass(frozen=True, eq=False)
class RecordedUpdate:
    """The kernels of one update. They read the tensors that they were recorded with, so each batch is copied there."""

    graph: torch.cuda.CUDAGraph
    batch: Sequence[Tensor]
    loss: Tensor

    @classmethod
    def of(
        cls, set_gradients: Callable[..., Tensor], optimizer: torch.optim.Optimizer, example: Sequence[Tensor]
    ) -> Self:
        """`set_gradients(*batch)` returns the loss. The optimiser must have its state. Recording changes nothing."""
        batch, graph, aside = [part.clone() for part in example], torch.cuda.CUDAGraph(), torch.cuda.Stream()
        aside.wait_stream(torch.cuda.current_stream())
        with torch.random.fork_rng(devices=[batch[0].device]), torch.cuda.stream(aside):
            for _ in range(_WARM_UPS):  # the libraries set themselves up, which they cannot do while recording
                set_gradients(*batch)
                optimizer.zero_grad()
        torch.cuda.current_stream().wait_stream(aside)
        with torch.cuda.graph(graph, stream=aside):
            loss = set_gradients(*batch)
            optimizer.step()
        return cls(graph, batch, loss)

    def __call__(self, *batch: Tensor) -> Tensor:
        """Update on a batch of the example's shapes, and return its loss without waiting for it."""
        for place, part in zip(self.batch, batch, strict=True):
            place.copy_(part)
        self.graph.replay()
        return self.loss.clone()
