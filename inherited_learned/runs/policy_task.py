"""What the kinds of task share whose network is a `Model`: how it is built, tried and audited."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np

from inherited_learned.auditing.cache import Cache
from inherited_learned.auditing.engine import Audit
from inherited_learned.auditing.report.report import Report
from inherited_learned.components.component import Component
from inherited_learned.errors import InputError, NothingToAudit
from inherited_learned.models.batch import Batcher
from inherited_learned.models.cores import CONVENTION
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.model import Model
from inherited_learned.models.policies import CorePolicy, build_architecture
from inherited_learned.models.replay import noise_of, training_noise, with_noise
from inherited_learned.models.seeding import seeded
from inherited_learned.runs.audit_steps import audit_steps, cache_of, statistics_of
from inherited_learned.runs.config.identity import Analysis
from inherited_learned.runs.config.sections import Analysing
from inherited_learned.runs.config.settings import typed
from inherited_learned.runs.policy_audit import Policies
from inherited_learned.runs.storage.stages import Stage
from inherited_learned.runs.task import DatasetT, Task
from inherited_learned.training.loop import Metrics, one_thread
from inherited_learned.training.settings import ClippedTraining

log = logging.getLogger(__name__)

SettingsT = TypeVar("SettingsT", bound=ClippedTraining)
_UNFIT_KEYS = {
    "batch_first": "a core is given time first",
    "bidirectional": "a core that reads later steps would see the actions that it is to predict",
}


class PolicyTask(Task[DatasetT, SettingsT]):
    """A subclass defines `engine`, beside what every kind does."""

    def engine(self, policies: Policies, settings: Any, **options: Any) -> Audit:
        """The audit of these networks. `settings` are those under `analysis`, and `options` go to `policy_audit`."""
        raise NotImplementedError

    def policy(self, features: int, actions: int, seed: int) -> Model:
        """The run's architecture at step 0."""
        model = build_architecture(self.component("architecture"), features, actions, seed)
        if isinstance(model, DisRNN) and not self.cognitive_keys:
            model.settings.require_plain()
        model.fused = self.settings.fused
        return model

    def summary(self, model: Any) -> Metrics:
        """Also a DisRNN's open latents."""
        has_latents = isinstance(model, DisRNN) and self.epochs > 0
        return super().summary(model) | ({"disrnn/open_latents": float(model.open_latents)} if has_latents else {})

    def try_out(self, analysis: Analysing) -> bool:
        """Build it. If it is not one of ours, also take two gradients, and say what would limit its analysis."""
        architecture, episodes, make = self.component("architecture"), self.data.episodes, partial(self.untrained, 0)
        with architecture.blamed(CONVENTION), _keys_blamed(architecture), seeded(0):
            model = make()
            is_noisy = model.has_optional_noise or bool(training_noise(make, episodes))
            if is_noisy and analysis.noise and analysis.level != "none":
                noise_of(make, episodes, 0, in_training=True)
            if architecture.is_builtin:
                return is_noisy
            model.fused = False
            batch = Batcher.of(episodes.select([0, 1])).batch(np.arange(2), stop=4)
            for _ in range(2):  # a core that keeps a tensor of one call for the next fails only in the second
                logits = model.train()(batch).logits
                if logits.shape != (len(batch.codes), model.actions):
                    raise InputError(f"Its logits have the shape {tuple(logits.shape)}. They must be (steps, actions).")
                logits.sum().backward()
        if isinstance(model, CorePolicy) and not model.propagates:
            log.warning(
                "Note: %s: the core does not read its own output back from its state, so a lesion will reach only the "
                "head. For lesions that propagate, make the last of `states` a part of the state.",
                architecture.title,
            )
        return is_noisy

    def steps(self, analysis: Analysis) -> dict[str, Stage]:
        """Those of the audit, at the level `full`."""
        if not (analysis.reaches("full") and self.epochs):
            return {}
        try:
            return audit_steps(self.stored_engine(analysis, writable=True), analysis)
        except NothingToAudit as error:  # too little data for an audit must not cost the rest of the analysis
            log.warning("there is no audit: %s", error)
            return {}

    def audit(self, analysis: Analysis | None) -> Report:
        """Probes that the run has stored are not fitted again."""
        with one_thread():
            return self.stored_engine(analysis, writable=False).report()

    def stored_engine(self, analysis: Analysis | None, *, writable: bool) -> Audit:
        """With the run's folder as its cache."""
        cache, statistics = cache_of(self, analysis, writable=writable), statistics_of(self, analysis)
        return self.engine_at(None, self.analysis_settings(analysis), cache, statistics)

    def engine_at(self, epoch: int | None, settings: Any, cache: Cache, statistics: dict[str, Any]) -> Audit:
        """Of the network after one of the kept epochs, or by default after training."""
        options = {"cache": cache, "title": self.title, "seed": settings.seed, "statistics": statistics}
        return self.engine(self.policies(settings, epoch), settings, **options)

    def analysis_settings(self, analysis: Analysis | None) -> Any:
        """The keys under `analysis`. Only that of a noisy network has the key `noise`."""
        return typed(self.sections["analysis"], {"noise": False} | (analysis.settings if analysis else {}))

    def last_analysis_settings(self) -> Any:
        """Those of the analysis that the run's metrics come from, or else the defaults."""
        results = self.folder.results()
        return self.analysis_settings(results.analysis if results else None)

    def policies(self, settings: Analysing, epoch: int | None = None) -> Policies:
        """With the noise that they were trained with, unless the analysis leaves it off."""

        def quiet_if_asked(model: Model) -> Model:
            if not settings.noise:
                model.silence()
            return model

        def untrained(seed: int) -> Model:
            return quiet_if_asked(self.untrained(seed))

        noise = noise_of(partial(untrained, 0), self.data.episodes, settings.seed, in_training=settings.noise)
        stored = self.model(epoch=epoch), self.model(trained=False)
        trained, start = (with_noise(quiet_if_asked(model), noise) for model in stored)
        return Policies(trained, start, lambda seed: with_noise(untrained(seed), noise))


@contextmanager
def _keys_blamed(architecture: Component) -> Iterator[None]:
    """If a core breaks the convention and has one of PyTorch's keys that do so, name the key and not the symptom."""
    try:
        yield
    except (InputError, RuntimeError) as error:
        for key, reason in _UNFIT_KEYS.items():
            if architecture.options.get(key):
                raise InputError(f"architecture.{key}=true will not do: {reason}. Remove the key.") from error
        raise
