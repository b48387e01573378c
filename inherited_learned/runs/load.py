"""Open a stored run from Python."""

import os
import re
import warnings
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from omegaconf import DictConfig, OmegaConf

from inherited_learned.components.component import Component
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.files import read_arrays
from inherited_learned.errors import InputError
from inherited_learned.runs.config.settings import Settings, nest
from inherited_learned.runs.storage.folder import Results, RunFolder, run_folders
from inherited_learned.runs.storage.status import statuses

if TYPE_CHECKING:
    from pandas import DataFrame

    from inherited_learned.auditing.report.report import Report
    from inherited_learned.runs.task import Task


@dataclass(frozen=True)
class StoredRun:
    """A run folder, read lazily. It needs neither MLflow nor the original data.

    Examples:
        >>> run = il.load_run("radial-random-gru-seed0")
        >>> run.params["train.epochs"], run.metrics["val/ll_bits"] < 0
        (1, True)
        >>> before, after = run.model(trained=False), run.model()
    """

    folder: RunFolder
    trust_code: bool = False

    @property
    def path(self) -> Path:
        """The run's folder."""
        return self.folder.path

    @property
    def name(self) -> str:
        """As `status` shows it."""
        return self.folder.manifest().name

    @cached_property
    def params(self) -> Settings:
        """The training settings, by dotted key."""
        return self.folder.manifest().params

    @property
    def config(self) -> DictConfig:
        """The training settings, and those of the analysis that `metrics` comes from."""
        results = self.folder.results()
        analysis = {"analysis": {"level": results.analysis.level, **results.analysis.settings}} if results else {}
        return OmegaConf.create(nest(self.params) | analysis, flags={"readonly": True})

    @property
    def metrics(self) -> dict[str, float]:
        """Of the training, and of the analysis that was last asked for."""
        return self._results().metrics

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """Dissimilarity matrices, embeddings and total variation by node."""
        return read_arrays(self.folder.analysis_folder(self._results().analysis) / "arrays.npz")[0]

    @property
    def task(self) -> Any:
        """The data set: the episodes, split into `train` and `validation`, and a maze or a coding. Or a recipe."""
        return self.kind.data

    @property
    def episodes(self) -> Episodes:
        """Those of both sides of the split; or for an agent, those that it played after training."""
        return self.kind.episodes

    @cached_property
    def kind(self) -> "Task":
        """What builds, trains and analyses this run's network."""
        from inherited_learned.runs.kinds import kind_in

        arrays, header = read_arrays(self.folder.task_file)
        if kind_in(header) is None and self.trust_code:  # a user's own kind comes with the module of its environment
            _ = Component.of(self.params, "env").function
        if (kind := kind_in(header)) is None:
            fix = "If it is of your own, and you trust the folder, pass trust_code=True to load_run."
            raise InputError(f"{self.name} is of an unknown kind of task. {fix}")
        return kind(self.folder, self.params, kind.unpack(arrays, header), self.trust_code)

    def model(self, *, trained: bool = True, epoch: int | None = None) -> Any:
        """The network, on the CPU and in evaluation mode. `il.audit(run.model(), run.episodes)` needs nothing more.

        Args:
            trained: False gives the weights from before training.
            epoch: one of `kept_epochs`, for the weights after it.
        """
        from inherited_learned.auditing.defaults import Defaults, register_defaults

        _warn_of_old_torch()
        model, kind = self.kind.model(trained=trained, epoch=epoch), self.kind
        keywords = partial(_audit_keywords, kind, weakref.ref(model))
        register_defaults(model, Defaults(partial(_drawn, kind), partial(kind.model, trained=False), keywords))
        return model

    def audit(self) -> "Report":
        """Work out the report that a full analysis keeps as `audit.html`."""
        _warn_of_old_torch()
        results = self.folder.results()
        return self.kind.audit(results.analysis if results else None)

    def latents(self) -> "DataFrame":
        """For a choice task: each trial with the network's states and predictions, as `latents.tsv` has them."""
        _warn_of_old_torch()
        return self.kind.latents()

    @property
    def epochs(self) -> int:
        """In all, with any fine-tuning."""
        return self.kind.epochs

    @property
    def kept_epochs(self) -> list[int]:
        """The epochs after which the weights were kept."""
        return self.kind.kept_epochs

    def _results(self) -> Results:
        results = self.folder.results()
        if results is None:
            raise InputError(f"{self.name} has not finished. Repeat its command to resume it.")
        return results


def _drawn(kind: "Task") -> Any:
    """A new network, whose seed comes from the global generator. It is far from the small seeds of runs."""
    return kind.untrained(int(np.random.randint(2**20, 2**31)))


def _audit_keywords(kind: "Task", model: Callable[[], Any], episodes: Episodes) -> tuple[Episodes, dict[str, Any]]:
    return kind.audit_keywords(model(), episodes)


def load_run(
    run: str | os.PathLike[str], *, output_dir: str | os.PathLike[str] = "outputs", trust_code: bool = False
) -> StoredRun:
    """Open a stored run. This imports nothing that the run names.

    Args:
        run: its folder; a part of that folder's name, under `output_dir`; or its MLflow run id, which is looked up in
            the store that `MLFLOW_TRACKING_URI` names, or else in that of `output_dir`.
        output_dir: the folder that holds `runs/`.
        trust_code: whether `model()` and `audit()` may import a user's own code, if the network is such.

    Examples:
        >>> il.load_run("radial-random-gru-seed0", output_dir="outputs").params["seed"]
        0
    """
    path = Path(run).expanduser()
    if not path.is_dir() and re.fullmatch("[0-9a-f]{32}", str(run)):
        from inherited_learned.runs.tracking.find import folder_of

        path = folder_of(str(run), Path(output_dir).expanduser().resolve()).path
    elif not path.is_dir():
        found = [folder for folder in run_folders(Path(output_dir).expanduser()) if str(run) in folder.path.name]
        if len(found) != 1:
            names = "".join(f"\n  {status.folder.path.name}: {status.name}" for status in statuses(found[:10]))
            raise InputError(f"{len(found)} runs in {output_dir} match {str(run)!r}. Name one run's folder.{names}")
        path = found[0].path
    folder = RunFolder(path.resolve())
    folder.manifest()
    return StoredRun(folder, trust_code)


def _warn_of_old_torch() -> None:
    import torch

    if torch.torch_version.TorchVersion(torch.__version__) < "2.10":
        warnings.warn(
            f"Under torch {torch.__version__} a crafted checkpoint can run code as it is loaded (CVE-2026-24747), so "
            "this run's folder must be trusted. Upgrade to torch 2.10 or later to load anyone's.",
            stacklevel=3,
        )
