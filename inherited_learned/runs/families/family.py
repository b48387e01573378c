"""What all kinds of run share: a folder, settings, a task, and the networks that were kept."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import torch

from inherited_learned.components.component import Component
from inherited_learned.envs.choice_task import ChoiceTask
from inherited_learned.errors import InputError
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.model import Model
from inherited_learned.models.policies import build_architecture
from inherited_learned.runs.config.settings import Settings
from inherited_learned.runs.storage.folder import RunFolder
from inherited_learned.runs.storage.migrations import is_as_stored
from inherited_learned.training.checkpoints import load_checkpoint
from inherited_learned.training.loop import make_optimizer

Epochs = Iterator[dict[str, float]]
TaskT = TypeVar("TaskT")

_KEPT_EPOCHS = (0, 1, 2, 5, 10, 20, 50, 100, 150, 200)
_STOCK_CORES = ("torch.nn.RNN", "torch.nn.GRU", "torch.nn.LSTM")


@dataclass(frozen=True)
class Family(Generic[TaskT]):
    """One run. A subclass says how the network for its kind of task is built, trained and drawn."""

    folder: RunFolder
    params: Settings  # the training settings
    task: TaskT
    trust_code: bool = False  # whether code that the params name may be imported and run

    def untrained(self, seed: int) -> Any:
        """The run's network at step 0, or with another seed a twin of it."""
        raise NotImplementedError

    def optimizer(self, model: Any) -> torch.optim.Optimizer:
        """A fresh one, whose state a checkpoint can replace."""
        return make_optimizer(model, self.weight_decay)

    def train(self, model: Any, optimizer: torch.optim.Optimizer, epochs_done: int) -> Epochs:
        """Train in place, and yield the metrics of each remaining epoch."""
        raise NotImplementedError

    def summary(self, model: Any) -> dict[str, float]:
        """The metrics of a finished training that its last epoch may not have."""
        raise NotImplementedError

    def figures(self, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        """PNG images by name."""
        raise NotImplementedError

    @property
    def name(self) -> str:
        """As `status` shows it."""
        return self.folder.manifest().name

    @property
    def weight_decay(self) -> float:
        """Zero if it is not set."""
        return self.params.get("train.weight_decay") or 0.0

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
                f"{self.name} names the code {component.target}, which this would import and run. If you trust it, "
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
    def epochs(self) -> int:
        """In all, with any fine-tuning."""
        return self.params["train.epochs"] + (self.params.get("pretrain.finetune_epochs") or 0)

    @property
    def kept_epochs(self) -> list[int]:
        """Those of the paper's ten checkpoints that come before the end, the end of pre-training, and the last."""
        early = (epoch for epoch in _KEPT_EPOCHS if epoch < self.epochs)
        return sorted({*early, self.params["train.epochs"], self.epochs})

    def model(self, *, trained: bool = True, epoch: int | None = None) -> Any:
        """The network after training, at step 0, or after one of `kept_epochs`; on the CPU and in evaluation mode."""
        if trained and self.folder.read("training.json") is None:
            raise InputError(f"{self.name} has not finished training. Repeat its command to resume it.")
        name = self._checkpoint_after(epoch) if epoch is not None else "trained" if trained else "untrained"
        model = self.untrained(self.params["seed"])
        model.load_state_dict(load_checkpoint(self.folder.checkpoint(name)))
        return model.eval()

    def _policy(self, features: int, actions: int, seed: int) -> Model:
        model = build_architecture(self.component("architecture"), features, actions, seed)
        if isinstance(model, DisRNN) and not isinstance(self.task, ChoiceTask):
            model.settings.require_no_choice_keys()
        model.fused = self.params["train.fused"]
        return model

    def _checkpoint_after(self, epoch: int) -> str:
        if epoch not in self.kept_epochs:
            raise InputError(f"{self.name} has no weights from epoch {epoch}. Choose from {self.kept_epochs}.")
        name = "untrained" if epoch == 0 else "trained" if epoch == self.kept_epochs[-1] else f"epoch-{epoch}"
        if not self.folder.checkpoint(name).exists():
            raise InputError(f"{self.name} did not keep its weights from epoch {epoch}. Train again with force=true.")
        return name
