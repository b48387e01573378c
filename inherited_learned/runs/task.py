"""`Task`, the one seam between the machinery of runs and all that differs from one kind of study to another."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
import torch

from inherited_learned.components.component import Component
from inherited_learned.components.options import Options
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.runs.config.identity import Analysis, baselines_in
from inherited_learned.runs.config.sections import Analysing, Run
from inherited_learned.runs.config.settings import BASELINES, Settings, typed
from inherited_learned.runs.storage.folder import RunFolder
from inherited_learned.runs.storage.migrations import is_as_stored
from inherited_learned.runs.storage.stages import Stage
from inherited_learned.training.checkpoints import load_checkpoint
from inherited_learned.training.loop import Metrics, Objective, has_reached, make_optimizer, train
from inherited_learned.training.settings import Training

if TYPE_CHECKING:
    from pandas import DataFrame

    from inherited_learned.auditing.report.report import Report

_KEPT_EPOCHS = (0, 1, 2, 5, 10, 20, 50, 100, 150, 200)
_STOCK_CORES = ("torch.nn.RNN", "torch.nn.GRU", "torch.nn.LSTM")


class Dataset(Protocol):
    """What a run keeps as `task.npz`: its data and their split, or a recipe for them."""

    @property
    def source(self) -> str:
        """`real`, `custom` or `simulated`."""

    @property
    def digest(self) -> str:
        """Of whatever in the data the run's settings do not fix."""

    @property
    def episodes(self) -> Episodes:
        """All of them, or a sample."""

    def pack(self) -> bytes:
        """The bytes of the file, by `pack_arrays`, with the kind's `name` among the keys of its header."""


DatasetT = TypeVar("DatasetT", bound=Dataset)
SettingsT = TypeVar("SettingsT", bound=Training)
Sections = Mapping[str, type[Options]]  # by name, with "" for the keys that stand in none


def sections_with(**own: type[Options]) -> Sections:
    """The plainest sections, with these in their place or beside them. `run` stands for the keys in no section."""
    plainest: dict[str, type[Options]]
    plainest = {"": own.pop("run", Run), "env": Options, "train": Training, "analysis": Analysing}
    return plainest | own


@dataclass(frozen=True)
class Task(Generic[DatasetT, SettingsT]):
    """A subclass with a `name` is a kind of task, and an instance is one run of that kind.

    The class says which environments it is for, which keys it has, and how their data become a data set. An instance
    builds the network, gives its `Objective`, and analyses it. docs/architecture.md says how to add one.

    Attributes:
        folder: the run's.
        params: its training settings, by dotted key.
        data: its data set.
        trust_code: whether code that the params name may be imported and run.

    Examples:
        >>> issubclass(type(il.load_run("radial-random-gru-seed0").kind), il.Task)
        True
    """

    name: ClassVar[str]
    returns: ClassVar[type]  # what its environments return
    sections: ClassVar[Sections] = sections_with()
    common: ClassVar[str | None] = None  # its defaults, as a file in conf/common/
    encodes: ClassVar[type | None] = None  # what an encoding is given; None if only the one named `encoding` fits
    encoding: ClassVar[str] = "none"
    network: ClassVar[type | None] = None  # the one class of network that it trains, if no other kind can
    takes_whole_networks: ClassVar[bool] = False
    takes_objective: ClassVar[bool] = False
    calls_env: ClassVar[bool] = False  # whether training calls the environment again
    cognitive_keys: ClassVar[Sequence[str]] = ()  # those of its keys that name a cognitive model
    data_depends_on: ClassVar[Sequence[str]] = ()  # the keys and sections that `dataset` reads, beside env and encoding
    # Whether it accepts the keys of config.yaml that are not its own, so that one sweep can cross it with their kind.
    ignores_others_keys: ClassVar[bool] = True

    folder: RunFolder
    params: Settings
    data: DatasetT
    trust_code: bool = False

    # From an environment and some settings to a data set.

    @classmethod
    def claims(cls, env: Component, returned: type | None) -> bool:
        """Whether it is the kind for this environment. `returned` is None if the type of its result is unknown."""
        return returned is not None and issubclass(returned, cls.returns)

    @classmethod
    def common_for(cls, env: Component) -> str | None:
        """The file of defaults that this environment needs."""
        return cls.common

    @classmethod
    def sections_for(cls, settings: Settings) -> Sections:
        """With any that only some of its environments have."""
        return cls.sections

    @classmethod
    def canonical(cls, settings: Settings) -> Settings:
        """Checked settings, without what has no effect, which must not make a second run of the same thing."""
        return settings

    @classmethod
    def defaults(cls, settings: Settings, defaults: Settings) -> Settings:
        """What a run's changes are counted from. `defaults` are those of its components' files."""
        return defaults

    @classmethod
    def data_keys(cls, settings: Settings) -> list[str]:
        """Those that say how its data are read, and so have no default to differ from."""
        return []

    @classmethod
    def checked_data(cls, returned: Any) -> Any:
        """What an environment returned, made ready or else refused. This is done once for all its runs."""
        return returned

    @classmethod
    def dataset(cls, returned: Any, settings: Settings) -> DatasetT:
        """From checked data and settings."""
        return returned

    @classmethod
    def notes(cls, data: DatasetT, settings: Settings) -> list[str]:
        """For the user, before any work starts. It refuses settings that these data cannot serve."""
        if baselines_in(settings):
            raise InputError(
                f"{BASELINES} names cognitive models, which env={settings['env']} has no use for. Drop it."
            )
        return []

    @classmethod
    def unpack(cls, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> DatasetT:
        """The inverse of the data set's `pack`."""
        raise NotImplementedError

    # Training.

    @cached_property
    def settings(self) -> SettingsT:
        """The keys under `train`."""
        return typed(self.sections["train"], self.params, "train")  # type: ignore[return-value]

    @property
    def stop_at(self) -> float | None:
        """The validation score at which training ends, if there is one."""
        return self.params.get("train.stop_at")

    def untrained(self, seed: int) -> Any:
        """The run's network at step 0, or with another seed a twin of it."""
        raise NotImplementedError

    def objective(self, model: Any) -> Objective:
        """What this network, on its device, is trained on."""
        raise NotImplementedError

    def optimizer(self, model: Any) -> torch.optim.Optimizer:
        """A fresh one, whose state a checkpoint can replace."""
        return make_optimizer(model, self.settings.weight_decay or 0.0)

    def cpu_reason(self, model: Any) -> str:
        """Why `device=auto` should not take a GPU; or empty."""
        return getattr(model, "cpu_reason", "")

    def try_out(self, analysis: Analysing) -> bool:
        """Refuse, before anything is queued, a network that cannot work. Returns whether `analysis.noise` counts."""
        self.untrained(0)
        return False

    def train(self, model: Any, optimizer: torch.optim.Optimizer, curves: Sequence[Metrics]) -> Iterator[Metrics]:
        """Train in place, and yield the metrics of each epoch after those of `curves`."""
        if curves and has_reached(curves[-1], self.stop_at):
            return iter(())
        seed, done = self.params["seed"], len(curves)
        return train(self.objective(model), optimizer, seed=seed, epochs_done=done, stop_at=self.stop_at)

    def summary(self, model: Any) -> Metrics:
        """The metrics of a finished training that its last epoch may not have."""
        if self.stop_at is None:
            return {}
        last = self.folder.curves()[-1]
        if not has_reached(last, self.stop_at):
            return {"train/met_criterion": 0.0}
        return {"train/met_criterion": 1.0, "train/updates_to_criterion": last["train/updates"]}

    # Analysis.

    @property
    def episodes(self) -> Episodes:
        """Those that the run is analysed on."""
        return self.data.episodes

    def steps(self, analysis: Analysis) -> dict[str, Stage]:
        """The steps of this analysis, by name. They can be stored singly, and run in any order or at once."""
        return {}

    def is_large(self, step: str) -> bool:
        """Whether a step holds the training states, and copies of them, in memory."""
        return step.partition("-")[0] in ("probes", "audit")

    def audit(self, analysis: Analysis | None) -> "Report":
        """The report that a full analysis keeps as `audit.html`."""
        raise InputError(f"{self.title} is of a kind of task that has no audit.")

    def audit_keywords(self, model: Any, episodes: Episodes) -> tuple[Episodes, dict[str, Any]]:
        """The episodes and keywords with which `il.audit` takes one of its networks, beside its start and twins."""
        return episodes, {}

    def figures(self, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        """PNG images by name. By default, the curves of training."""
        from inherited_learned.reports.curves import training_image

        return {"training": training_image(self.title, self.folder.curves(), self.stop_at)}

    def latents(self) -> "DataFrame":
        """Each trial with the network's states and predictions, for a kind that has such a table."""
        raise InputError(f"{self.title} is not a choice task. For its states, see `replay` in docs/how-to/sweep.md.")

    # The same for every kind.

    @property
    def title(self) -> str:
        """The run's name, as `status` shows it."""
        return self.folder.manifest().name

    def component(self, key: str, group: str | None = None) -> Component:
        """The one under this key of the params."""
        component = Component.of(self.params, key, group)
        return component if key == "architecture" and component.target in _STOCK_CORES else self.trusted(component)

    def trusted(self, component: Component) -> Component:
        """The component, if it may be run. A folder may have come from anyone, so foreign code needs trust."""
        if component.is_builtin:
            return component
        if not self.trust_code:
            raise InputError(
                f"{self.title} names the code {component.target}, which this would import and run. If you trust it, "
                "pass trust_code=True to load_run, or add trust_code=true to the command."
            )
        if not is_as_stored(component, self.folder):
            warnings.warn(
                f"The source of {component.target}, or a file that its keys name, has changed since this run was made, "
                f"so it may now compute something else. The old source is in {self.folder.path / 'source'}.",
                stacklevel=2,
            )
        return component

    @property
    def planned_epochs(self) -> int:
        """In all, with any later phases."""
        return self.settings.epochs

    @property
    def epochs(self) -> int:
        """Those that were planned; or fewer, once training has ended at its criterion."""
        if self.stop_at is not None and self.folder.training():
            return len(self.folder.curves())
        return self.planned_epochs

    @property
    def kept_epochs(self) -> list[int]:
        """Those of the paper's ten checkpoints that come before the end, the end of the first phase, and the last."""
        epochs = self.epochs
        return sorted({*(each for each in (*_KEPT_EPOCHS, self.settings.epochs) if each < epochs), epochs})

    def model(self, *, trained: bool = True, epoch: int | None = None) -> Any:
        """The network after training, at step 0, or after one of `kept_epochs`; on the CPU and in evaluation mode."""
        if trained and self.folder.read("training.json") is None:
            raise InputError(f"{self.title} has not finished training. Repeat its command to resume it.")
        name = self._checkpoint_after(epoch) if epoch is not None else "trained" if trained else "untrained"
        model = self.untrained(self.params["seed"])
        model.load_state_dict(load_checkpoint(self.folder.checkpoint(name)))
        return model.eval()

    def _checkpoint_after(self, epoch: int) -> str:
        if epoch not in self.kept_epochs:
            raise InputError(f"{self.title} has no weights from epoch {epoch}. Choose from {self.kept_epochs}.")
        name = "untrained" if epoch == 0 else "trained" if epoch == self.kept_epochs[-1] else f"epoch-{epoch}"
        if not self.folder.checkpoint(name).exists():
            raise InputError(f"{self.title} did not keep its weights from epoch {epoch}. Train again with force=true.")
        return name
