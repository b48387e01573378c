"""One DisRNN trained on through rising penalties, of which inner held-out data picks one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from inherited_learned.analysis.findings import prefixed
from inherited_learned.components.catalog import builtin_targets
from inherited_learned.components.component import Component
from inherited_learned.models.batch import Batcher
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.runs.config.settings import Settings
from inherited_learned.runs.storage.folder import RunFolder
from inherited_learned.tasks.choices.penalties import log_likelihood_by_unit, one_standard_error
from inherited_learned.tasks.choices.training import Phase, predicted_choices
from inherited_learned.training.checkpoints import load_checkpoint, save_checkpoint

INNER_FRACTION, PATH_EPOCHS = 0.2, 10  # unless train.stopping_fraction and architecture.path_epochs are set


@dataclass(frozen=True)
class PenaltyPath:
    """Each stage's weights and inner scores are kept as the checkpoint `path-1`, `path-2` and so on."""

    folder: RunFolder
    scales: Sequence[float]  # rising
    epochs: int  # of each stage after the first

    @classmethod
    def of(cls, params: Settings, folder: RunFolder) -> Self | None:
        """The run's path, if it has one. A user's own core may have a key of the same name."""
        scales = params.get("architecture.penalty_path")
        is_ours = Component.of(params, "architecture").target == builtin_targets("architecture")["disrnn"]
        return (
            cls(folder, scales, params.get("architecture.path_epochs") or PATH_EPOCHS) if scales and is_ours else None
        )

    def extended(self, phases: Sequence[Phase]) -> list[Phase]:
        """These phases at the lowest penalty, and then one like the last for each higher penalty."""
        found = [replace(phase, path_scale=self.scales[0]) for phase in phases]
        for scale in self.scales[1:]:
            start = found[-1].epochs.stop
            found.append(replace(found[-1], epochs=range(start, start + self.epochs), path_scale=scale))
        return found

    def end_stage(self, model: DisRNN, inner: Batcher, units: np.ndarray) -> None:
        """Keep this stage. After the last one, the model becomes the chosen one. `units` names each inner episode."""
        scores = log_likelihood_by_unit(predicted_choices(model, inner), inner.episodes, units)
        content = {"model": model.state_dict(), "scores": torch.from_numpy(scores), "open_latents": model.open_latents}
        save_checkpoint(self.folder.checkpoint(f"path-{self.scales.index(model.path_scale) + 1}"), content)
        if model.path_scale == self.scales[-1]:
            stages = self._stages()
            chosen = one_standard_error(np.array([stage["scores"].numpy() for stage in stages])).chosen
            model.load_state_dict(stages[chosen]["model"])

    def metrics(self) -> dict[str, float]:
        """Each stage's inner likelihood and open latents, and the multiple that was chosen."""
        stages = self._stages()
        scores = np.array([stage["scores"].numpy() for stage in stages])
        rule = one_standard_error(scores)
        metrics = {"path/chosen_scale": self.scales[rule.chosen], "path/inner_units": scores.shape[1]}
        for k, stage in enumerate(stages):
            values = {"scale": self.scales[k], "open_latents": stage["open_latents"]}
            values |= {"inner_likelihood": np.exp(scores[k].mean())}
            values |= {"shortfall": rule.shortfall[k], "shortfall_se": rule.se[k]}
            metrics |= prefixed(f"path/{k + 1}", values)
        return metrics

    def _stages(self) -> list[dict]:
        return [load_checkpoint(self.folder.checkpoint(f"path-{k + 1}")) for k in range(len(self.scales))]
