"""Checkpoints are tensors and plain values, written atomically and read without unpickling any code."""

import io
import zipfile
from pathlib import Path
from typing import Any

import torch

from inherited_learned.data.files import write_bytes
from inherited_learned.errors import InputError


class DamagedCheckpoint(InputError):
    """A checkpoint is missing, cut short or altered."""


def save_checkpoint(path: Path, content: dict[str, Any]) -> None:
    """Atomically."""
    buffer = io.BytesIO()
    torch.save(content, buffer)
    write_bytes(path, buffer.getvalue())


def load_checkpoint(path: Path) -> dict[str, Any]:
    """On the CPU."""
    try:
        # torch.load does not check the archive's checksums, and would return altered weights without a word.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:
                raise ValueError("wrong checksum")
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # damage can raise nearly anything
        raise DamagedCheckpoint(
            f"{path} is missing, damaged, or holds more than weights. Restore it, or train again with force=true."
        ) from error
