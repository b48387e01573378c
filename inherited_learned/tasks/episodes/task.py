"""Runs on plain episodes: one set of them, or fresh trials for each batch."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from torch import nn

from inherited_learned.auditing.engine import Audit
from inherited_learned.auditing.parts import states
from inherited_learned.components.component import Component
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.observations import bytes_scaled, is_flat
from inherited_learned.envs.episode_dataset import EpisodeDataset, Source, trainable
from inherited_learned.envs.scores import TaskScore, score_of
from inherited_learned.errors import InputError, NothingToAudit
from inherited_learned.models.model import Model
from inherited_learned.models.seeding import seeded
from inherited_learned.models.whole import CONVENTION, WholeNetwork, build_whole, layer_of
from inherited_learned.runs.config.identity import Analysis
from inherited_learned.runs.config.sections import Analysing, LabelAnalysis
from inherited_learned.runs.config.settings import Settings, typed
from inherited_learned.runs.config.tasks import environment_of
from inherited_learned.runs.encoding import encoded
from inherited_learned.runs.own_score import own_score
from inherited_learned.runs.policy_audit import Policies, policy_audit, policy_keywords
from inherited_learned.runs.policy_task import PolicyTask
from inherited_learned.runs.storage.stages import Stage
from inherited_learned.runs.task import sections_with
from inherited_learned.tasks.episodes.checks import require_auditable, require_learnable
from inherited_learned.tasks.episodes.fresh import Draw, Fresh, drawing, require_fresh
from inherited_learned.tasks.episodes.settings import EpisodeSplit, EpisodeTraining, FreshTraining
from inherited_learned.training.examples import Loss
from inherited_learned.training.objectives import loss_of, outputs_of
from inherited_learned.training.supervised import Supervised

_MOST_STEPS = 200_000  # that the audit takes from each side of the split
_TRIAL_EPISODES, _TRIAL_STEPS = 8, 1000  # on which a user's own code is tried before anything is queued


class EpisodeTask(PolicyTask[EpisodeDataset, EpisodeTraining]):
    """The network predicts the actions from the observations, or else lowers a user's own loss."""

    name = "episodes"
    common = "episodes"
    returns = Episodes
    encodes: ClassVar[type | None] = Episodes
    sections = sections_with(env=EpisodeSplit, train=EpisodeTraining, analysis=LabelAnalysis)
    data_depends_on = ("analysis.level", "analysis.kinds", "analysis.labels", "objective", "train.stop_at")
    takes_whole_networks = takes_objective = True

    @classmethod
    def canonical(cls, settings: Settings) -> Settings:
        """To name no labels is to audit them all, and must leave the analysis's identity as it was."""
        return {key: value for key, value in settings.items() if key != "analysis.labels" or value is not None}

    @classmethod
    def checked_data(cls, returned: Episodes) -> Episodes:
        """With the types that training needs."""
        return trainable(returned)

    @classmethod
    def dataset(cls, returned: Episodes, settings: Settings) -> EpisodeDataset:
        """The episodes, encoded and split."""
        episodes, as_given = returned, settings["encoding"] == "none"
        if is_flat(episodes.observations) or not as_given:  # images stay as they are, and so in bytes
            observations = encoded(episodes, episodes.steps, "steps", settings)
            names = episodes.feature_names if as_given else None
            episodes = replace(episodes, observations=observations, feature_names=names)
        if settings["analysis.level"] == "full":
            require_auditable(episodes, typed(LabelAnalysis, settings, "analysis"))
        split = typed(EpisodeSplit, settings, "env")
        has_groups = episodes.groups is not None and len(np.unique(episodes.groups)) > 1
        held_out = split.held_out(episodes, split.split_by or ("group" if has_groups else "episode"))
        if episodes.actions is not None or "objective" not in settings:
            with environment_of(settings).blamed(""):
                require_learnable(episodes, held_out)
        if not cls.is_scored(settings):
            _require_reachable(settings.get("train.stop_at"), episodes)
        source: Source = "simulated" if split.simulated else "custom"
        return EpisodeDataset(episodes, held_out, source, cls.name)

    @classmethod
    def is_scored(cls, settings: Settings) -> bool:
        """Whether the environment has a score of its own."""
        return cls.calls_env and score_of(environment_of(settings).function) is not None

    @classmethod
    def unpack(cls, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> EpisodeDataset:
        """As the data set does."""
        return EpisodeDataset.unpack(arrays, header, cls.name)

    @cached_property
    def layer(self) -> str | None:
        """The one to audit, if the architecture is a user's whole network."""
        return layer_of(self.component("architecture"))

    @property
    def features(self) -> int:
        """Of one step's observation, as a flat row."""
        return self.data.episodes.observations[0].size

    @cached_property
    def outputs(self) -> int:
        """As many as the actions need, or else as the objective asks for."""
        asked = outputs_of(Component.of(self.params, "objective")) if "objective" in self.params else None
        if self.data.episodes.actions is None:
            return asked or 1
        if asked not in (None, self.data.actions):
            raise InputError(f"objective.outputs={asked} will not do: the actions need {self.data.actions}. Drop it.")
        return self.data.actions

    def untrained(self, seed: int) -> nn.Module:
        """A policy with one input for each feature; or the user's whole network, as it is."""
        if self.layer is not None:
            return build_whole(self.component("architecture"), self.features, self.outputs, seed)
        return self._with_kind_of_output(self.policy(self.features, self.outputs, seed))

    def objective(self, model: nn.Module) -> Supervised:
        """On the stored training episodes."""
        return self._supervised(model, self.data.train, self.data.validation)

    def try_out(self, analysis: Analysing) -> bool:
        """Also a user's whole network, loss and score, on a few episodes."""
        is_noisy = self.layer is not None or super().try_out(analysis)
        if self.layer is None and self._loss is None and self._score is None:
            return is_noisy
        architecture, model = self.component("architecture"), self.untrained(0)
        few = self.data.validation.chunked(_TRIAL_STEPS)
        few = few.select(np.arange(min(len(few), _TRIAL_EPISODES)))
        with seeded(0):
            with architecture.blamed(CONVENTION):
                objective = self._supervised(model, few, self.data.validation if self._score else few)
            objective.model.fused = False  # so little is not worth compiling a kernel for
            for _ in range(2):  # a network that keeps a tensor of one call for the next fails only in the second
                lesson = next(objective.batches(0, np.random.default_rng(0)))
                with nullcontext() if self._loss else architecture.blamed(CONVENTION):
                    objective.backward(lesson)
            if self._score and not self.environment.is_builtin:
                objective.validate()
            if self.layer is not None and analysis.level == "full":
                with architecture.blamed(CONVENTION):
                    states(model.eval(), self._shown(few), layer=self.layer)
        return is_noisy

    def policies(self, settings: Analysing, epoch: int | None = None) -> Policies:
        """A whole network is audited by its layer, as any user's module is."""
        if self.layer is None:
            return super().policies(settings, epoch)
        return Policies(self.model(epoch=epoch), self.model(trained=False), self.untrained, self.layer, settings.noise)

    def engine(self, policies: Policies, settings: LabelAnalysis, **options: Any) -> Audit:
        """Of each label."""
        episodes, held_out, groups = self.data.episodes, self.data.held_out, self.data.episodes.groups
        if not (episodes.labels or options["statistics"]):
            raise NothingToAudit("This run has nothing to audit. Give its episodes labels.")
        return policy_audit(
            policies,
            self._shown(episodes),
            held_out,
            labels=settings.kinds_in(episodes),
            chunk_length=None if self.settings.carry_state else self.settings.chunk_length,
            most_steps=_MOST_STEPS,
            by_group=groups is not None and not np.isin(groups[held_out], groups[~held_out]).any(),
            **options,
        )

    def steps(self, analysis: Analysis) -> dict[str, Stage]:
        """A user's module may keep global state, so its audit is one step."""
        found = super().steps(analysis)
        return {name: step for name, step in found.items() if self.layer is None or name == analysis.audit_step}

    def audit_keywords(self, model: Any, episodes: Episodes) -> tuple[Episodes, dict[str, Any]]:
        """With the labels and kinds of the run's last analysis."""
        shown, keywords = policy_keywords(self._shown(episodes), self.last_analysis_settings().asked_of(episodes))
        return shown, keywords | ({} if self.layer is None else {"layer": self.layer})

    @property
    def environment(self) -> Component:
        """With only its own keys."""
        return self.trusted(environment_of(self.params))

    @cached_property
    def _loss(self) -> Loss | None:
        return loss_of(self.component("objective")) if "objective" in self.params else None

    @cached_property
    def _score(self) -> TaskScore | None:
        return own_score(self.environment) if self.calls_env else None

    def _supervised(self, model: nn.Module, train: Episodes, validation: Episodes) -> Supervised:
        return Supervised(self._as_model(model), self.settings, train, validation, loss=self._loss, score=self._score)

    def _as_model(self, model: nn.Module) -> Model:
        if self.layer is None:
            assert isinstance(model, Model)
            return model
        whole = WholeNetwork(model, self.layer, self.features, self.outputs)
        whole.fused = self.settings.fused
        return self._with_kind_of_output(whole)

    def _with_kind_of_output(self, model: Model) -> Model:
        model.is_continuous = self.data.episodes.actions is None or self.data.episodes.is_continuous
        return model

    def _shown(self, episodes: Episodes) -> Episodes:
        """A whole network was trained on flat rows, and nothing else will flatten images for it."""
        if self.layer is None or is_flat(episodes.observations):
            return episodes
        return replace(episodes, observations=bytes_scaled(episodes.observations.reshape(episodes.steps, -1)))


class ScoredTask(EpisodeTask):
    """For an environment with a score of its own, whose code training therefore needs."""

    name = "scored"
    calls_env = True

    @classmethod
    def claims(cls, env: Component, returned: type | None) -> bool:
        """Those that `il.scored_by` has decorated."""
        return super().claims(env, returned) and score_of(env.function) is not None


class FreshTask(EpisodeTask):
    """For an environment that draws trials. The run stores some, to validate on and to audit."""

    name = "fresh"
    common = "fresh"
    encodes = None
    sections = sections_with(env=EpisodeSplit, train=FreshTraining, analysis=LabelAnalysis)
    calls_env = True

    @classmethod
    def claims(cls, env: Component, returned: type | None) -> bool:
        """Those whose function takes `episodes` and `rng`."""
        return super().claims(env, returned) and env.draws_trials

    def objective(self, model: nn.Module) -> Fresh:
        """On new trials for each batch."""
        assert isinstance(self.settings, FreshTraining)
        given = self._as_model(model), self.settings, self.data.train, self.data.validation
        return Fresh(self._draw, self.settings.epoch_steps, *given, loss=self._loss, score=self._score)

    def try_out(self, analysis: Analysing) -> bool:
        """Also some batches."""
        with self.environment.blamed(""):
            require_fresh(self._draw, self.settings.batch_size)
        return super().try_out(analysis)

    @property
    def _draw(self) -> Draw:
        return drawing(self.environment, self.data.episodes, self.outputs)


def _require_reachable(stop_at: float | None, episodes: Episodes) -> None:
    if stop_at is not None and episodes.actions is None:
        raise InputError("train.stop_at needs a validation score. Give the episodes actions, or use il.scored_by.")
    if stop_at is not None and stop_at > 1:
        score = "val/r2" if episodes.is_continuous else "val/accuracy"
        raise InputError(f"train.stop_at={stop_at} could never be met, since {score} is at most 1. Lower it.")
