"""What a worker is handed. Unpickling it loads no heavy library, so the worker can first prepare for them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from inherited_learned.components.component import WRITES, Component
from inherited_learned.components.digests import code_digest, file_digest
from inherited_learned.errors import InputError
from inherited_learned.runs.config.identity import Analysis
from inherited_learned.runs.storage.damage import require_training
from inherited_learned.runs.storage.folder import RunFolder
from inherited_learned.runs.storage.migrations import audit_had_failed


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
    files: Mapping[Path, str] = field(default_factory=dict)  # that those components read, with the digest of each

    def is_done(self) -> bool:
        """Whether it is trained, and has every analysis that is asked for."""
        try:
            require_training(self.folder)
        except InputError:
            return False
        return all(map(self.has, self.analyses))

    def has(self, analysis: Analysis) -> bool:
        """Whether this analysis is finished."""
        return self.folder.has(analysis) and not audit_had_failed(self.folder, analysis)

    def require_unchanged(self) -> None:
        """Refuse to store under this run's name what other code, or another file, would give."""
        for component in self.components:
            if code_digest(component.code()) != component.source:
                raise InputError(
                    f"The source of {component.target} was edited after this run was queued. Undo that, or repeat the "
                    "command to run the new code."
                )
        for path, digest in self.files.items():
            if file_digest(path) != digest:
                raise InputError(
                    f"{path} has changed since this run was queued. Repeat the command to use it as it is now. If your "
                    f"code writes it, say so in the YAML file whose key names it, as in {WRITES}: [KEY]."
                )
