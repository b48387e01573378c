"""Replay each network once for all layers, and keep the states on disk until they have been read."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
from torch import nn

from inherited_learned.auditing.capture import replay_layers
from inherited_learned.auditing.modules import Modules
from inherited_learned.errors import InputError


@dataclass(frozen=True, eq=False)
class SavedStates:
    """A folder for each network that has been replayed, with a file for each layer."""

    modules: Modules
    root: Path
    _folders: dict[nn.Module, Path] = field(default_factory=dict)

    def replay(self, network: nn.Module, layer: str) -> np.ndarray:
        """As `Modules.replay`."""
        replayers = self.modules.replayers
        if network not in self._folders:
            self._folders[network] = Path(mkdtemp(dir=self.root))
            for number, states in enumerate(replay_layers(list(replayers.values()), network)):
                np.save(self._folders[network] / f"{number}.npy", states)
        return np.load(self._folders[network] / f"{list(replayers).index(layer)}.npy")

    def forget(self, networks: Sequence[nn.Module]) -> None:
        """Free the space of networks that will not be read again."""
        for network in networks:
            if folder := self._folders.pop(network, None):
                shutil.rmtree(folder)


@contextmanager
def saved_states(modules: Modules) -> Iterator[SavedStates]:
    """In a temporary folder, which must have room for the states of all the twins and of one checkpoint."""
    with TemporaryDirectory(prefix="inherited-learned-") as root:
        needed, free = _bytes_needed(modules), shutil.disk_usage(root).free
        if needed > free:
            raise InputError(
                f"The networks' states need {needed / 1e9:,.1f} GB in {Path(root).parent}, which has "
                f"{free / 1e9:,.1f}. Give fewer layers, twins or episodes, or set TMPDIR to a larger disk."
            )
        yield SavedStates(modules, Path(root))


def _bytes_needed(modules: Modules) -> int:
    twins, replayers = modules.twins, list(modules.replayers.values())
    networks = len({*modules.models, *twins.models, *twins.starts, *modules.tuned.values()})
    networks += max(len(twins.starts or twins.models), len(modules.models)) if modules.encoder else 0
    a_step = 4 * sum(each.width for each in replayers)
    return networks * replayers[0].episodes.steps * a_step
