"""Seeded initial weights. PyTorch's modules draw them from one generator that all threads share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_GENERATOR_IN_USE = threading.RLock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """The caller's random state is left as it was."""
    with _GENERATOR_IN_USE, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
