"""What a worker is handed. Unpickling it loads no heavy library, so the worker can first prepare for them."""

from dataclasses import dataclass

from inherited_learned.components.component import Component
from inherited_learned.errors import InputError
from inherited_learned.runs.config.identity import Analysis
from inherited_learned.runs.storage.damage import require_training
from inherited_learned.runs.storage.folder import RunFolder


@dataclass(frozen=True)
class Run:
    """All that a worker needs besides the folder's own files."""

    folder: RunFolder
    name: str
    analyses: tuple[Analysis, ...]
    device: str = "auto"
    checkpoint_seconds: float = 30.0
    components: tuple[Component, ...] = ()  # those not of ours that the worker will call
    import_folders: tuple[str, ...] = ()  # where the launcher found a user's modules

    def is_done(self) -> bool:
        """Whether it is trained, and has every analysis that is asked for."""
        try:
            require_training(self.folder)
        except InputError:
            return False
        return all(self.folder.has(analysis) for analysis in self.analyses)
