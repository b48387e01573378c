"""Where a run trains. Its analyses always run on the CPU."""

from typing import NamedTuple

import torch

from inherited_learned.errors import InputError

# A smaller network's time step is too little work for a GPU, which then waits for each one to be sent.
# This is a rule of thumb and no measurement: a GRU of 128 units falls below it, and one of 256 above.
GPU_WEIGHTS = 250_000


class Choice(NamedTuple):
    """A device, and why it was taken."""

    device: torch.device
    reason: str


def require_device(name: str) -> None:
    """Refuse one that PyTorch cannot find here."""
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("device=cuda, but PyTorch finds no GPU here. Use device=auto or device=cpu.")
    if name == "mps" and not torch.backends.mps.is_available():
        raise InputError("device=mps, but PyTorch finds no Apple GPU here. Use device=auto or device=cpu.")


def choose_device(name: str, model: torch.nn.Module, *, cpu_reason: str = "") -> Choice:
    """For the value of `device`. `auto` never takes `mps`, which lacks some of PyTorch's operations."""
    if name != "auto":
        require_device(name)
        return Choice(torch.device(name), f"device={name}")
    cpu, weights = torch.device("cpu"), sum(parameter.numel() for parameter in model.parameters())
    if cpu_reason:
        return Choice(cpu, f"device=auto: {cpu_reason}")
    if weights < GPU_WEIGHTS:
        return Choice(cpu, f"device=auto: {weights:,} weights are too few to gain from a GPU")
    if not torch.cuda.is_available():
        return Choice(cpu, "device=auto: there is no CUDA GPU")
    return Choice(torch.device("cuda"), f"device=auto: {weights:,} weights are likely to train faster on a GPU")
