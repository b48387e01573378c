"""These tests need a CUDA GPU, and hold what it gives to what the CPU gives."""

import pytest
import torch


@pytest.fixture(autouse=True)
def gpu():
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
