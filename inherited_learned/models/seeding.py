"""Seeded draws from the generators that all threads share. PyTorch's modules take their initial weights from them."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

_GENERATORS_IN_USE = threading.RLock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed PyTorch, and NumPy and `random` for users' code. The caller's random state is left as it was."""
    with _GENERATORS_IN_USE, torch.random.fork_rng(devices=[]):
        before = np.random.get_state(), random.getstate()
        torch.default_generator.manual_seed(seed)
        seed_others(seed)
        try:
            yield
        finally:
            np.random.set_state(before[0])
            random.setstate(before[1])


def seed_others(seed: int) -> None:
    """Seed the global generators of NumPy and `random`. We draw from neither, but a user's code may."""
    np.random.seed(seed % 2**32)
    random.seed(int(seed))
