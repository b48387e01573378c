"""A run on a choice task. With pre-training its stages are: fit the agent, simulate, train, and fine-tune."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from inherited_learned.analysis.findings import Findings, prefixed, stream
from inherited_learned.auditing.engine import Audit
from inherited_learned.components.catalog import ENV_OF_PEOPLE
from inherited_learned.components.options import fields_of
from inherited_learned.data.choices import SIGNAL
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.splits import hold_out_fraction
from inherited_learned.envs.agents import Agent
from inherited_learned.envs.choice_dataset import ChoiceData, ChoiceDataset, trials_of
from inherited_learned.envs.choice_table import PRESET_MODELS, TableOptions
from inherited_learned.envs.schedules import simulate
from inherited_learned.envs.stepwise import agent_of
from inherited_learned.errors import InputError
from inherited_learned.models.batch import Batcher
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.disrnn_subjects import with_embeddings
from inherited_learned.models.model import Model
from inherited_learned.models.replay import replay
from inherited_learned.models.seeding import seeded
from inherited_learned.runs.config.identity import Analysis
from inherited_learned.runs.config.sections import Analysing
from inherited_learned.runs.config.settings import COGNITIVE_KEYS, Settings, section, typed
from inherited_learned.runs.policy_audit import Policies, policy_keywords
from inherited_learned.runs.policy_task import PolicyTask
from inherited_learned.runs.storage.folder import LATENTS
from inherited_learned.runs.storage.stages import Stage, cached
from inherited_learned.runs.task import Sections, sections_with
from inherited_learned.tasks.choices.baseline_steps import baseline_notes, baseline_steps
from inherited_learned.tasks.choices.building import choice_dataset
from inherited_learned.tasks.choices.disrnn_keys import require_fitting_keys
from inherited_learned.tasks.choices.latent_table import latent_table, to_tsv
from inherited_learned.tasks.choices.penalty_path import INNER_FRACTION, PenaltyPath
from inherited_learned.tasks.choices.settings import ChoiceSplit, ChoiceTraining, Pretraining
from inherited_learned.tasks.choices.signals import outcomes_of, predicted_signal, standard_signal
from inherited_learned.tasks.choices.study.audit import choice_audit, choice_labels
from inherited_learned.tasks.choices.study.study import ChoiceStudy, choice_steps
from inherited_learned.tasks.choices.training import ChoiceObjective, Phase, likelihood, score_choices
from inherited_learned.training.checkpoints import load_checkpoint, save_checkpoint
from inherited_learned.training.cognitive import fit_agent

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)


class ChoiceTask(PolicyTask[ChoiceDataset, ChoiceTraining]):
    """The network predicts each trial's choice from the trials before it."""

    name = "choices"
    returns, encoding, cognitive_keys = ChoiceData, "onehot", COGNITIVE_KEYS
    sections = sections_with(env=ChoiceSplit, train=ChoiceTraining)
    data_depends_on = ("pretrain", "train.epochs")
    ignores_others_keys = False

    @classmethod
    def sections_for(cls, settings: Settings) -> Sections:
        """With `pretrain`, if the environment has those keys."""
        return {**cls.sections, "pretrain": Pretraining} if section(settings, "pretrain") else cls.sections

    @classmethod
    def canonical(cls, settings: Settings) -> Settings:
        """The keys under `pretrain` count only if there are agents."""
        if settings.get("pretrain.agents") and not settings["train.epochs"]:
            raise InputError("train.epochs=0 trains no network, so it does not go with pretrain.agents. Drop one.")
        return settings if settings.get("pretrain.agents") else _without_pretraining(settings)

    @classmethod
    def defaults(cls, settings: Settings, defaults: Settings) -> Settings:
        """A user's columns have no default, and a data set has its own model."""
        if columns := cls.data_keys(settings):
            defaults = defaults | {key: settings.get(key) for key in columns}
            defaults["env.model"] = PRESET_MODELS.get(settings["env.data"])
        return defaults if settings.get("pretrain.agents") else _without_pretraining(defaults)

    @classmethod
    def data_keys(cls, settings: Settings) -> list[str]:
        """Those that say how a user's table is read."""
        keys = [f"env.{key}" for key in fields_of(TableOptions) if key not in ("data", "model", "simulated", "charset")]
        return keys if settings["env"] == ENV_OF_PEOPLE else []

    @classmethod
    def dataset(cls, returned: ChoiceData, settings: Settings) -> ChoiceDataset:
        """Played if need be, split and scaled."""
        return choice_dataset(returned, settings)

    @classmethod
    def notes(cls, data: ChoiceDataset, settings: Settings) -> list[str]:
        """On each baseline that does not apply."""
        return baseline_notes(data, settings)

    @classmethod
    def unpack(cls, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> ChoiceDataset:
        """As the data set does."""
        return ChoiceDataset.unpack(arrays, header)

    @cached_property
    def agent(self) -> Agent | None:
        """The cognitive model that made the choices, or else the one that is fitted to them."""
        key = "env.agent" if self.data.agent else "env.model"
        return agent_of(self.component(key, "cognitive")) if self.params.get(key) else None

    @property
    def fitted(self) -> dict[str, float]:
        """The fitted parameters of `agent`. One that made the choices has none, and keeps its defaults."""
        return {name: value for name, value in self._fit.items() if name not in ("converged", "at_limits")}

    @property
    def planned_epochs(self) -> int:
        """In all, with any fine-tuning and any path of penalties."""
        return self._phases(has_signal_head=False)[-1].epochs.stop

    def untrained(self, seed: int) -> Model:
        """A network with one output for each response. A DisRNN gets the further parts that the run asks for."""
        model = self.policy(len(self.data.coding.names), len(self.data.coding.responses), seed)
        if isinstance(model, DisRNN):
            require_fitting_keys(model.settings, self.params, self.data, self._inner)
            with seeded(int(stream(seed, "further parts").integers(2**62))):
                if model.subject_size:
                    model.add_subjects(np.unique(np.asarray(self._training_sets[0].groups)).tolist())
                if SIGNAL in self.data.episodes.labels:
                    model.add_signal_head(outcomes_of(self.data.train, self.data.coding).shape[1])
        return model

    def objective(self, model: Model) -> ChoiceObjective:
        """On simulated agents first if there is pre-training, and then on the task's own episodes."""
        stopping = self._training_sets[1]
        judge = None if stopping is None else partial(self._selected, model, Batcher.of(stopping, model.device))
        phases = self._phases(has_signal_head=isinstance(model, DisRNN) and model.signal is not None)
        return ChoiceObjective(model, self.settings, phases, self.data.validation, judge)

    def summary(self, model: Model) -> dict[str, float]:
        """The likelihoods of the network and of the cognitive model, and the latter's parameters."""
        task, metrics = self.data, super().summary(model)
        if self.epochs:
            metrics["train/likelihood"] = score_choices(model, Batcher.of(self._training_sets[0]))["likelihood"]
        if self.agent:
            predicted = self.agent.replay(trials_of(task.validation), model.actions, **self.fitted).probabilities
            reference = "agent" if task.agent else "cognitive"
            metrics[f"reference/{reference}/likelihood"] = likelihood(predicted, task.validation)
            metrics |= prefixed("cognitive", self.agent.in_user_units(self.fitted, task.coding) if self.fitted else {})
        if self._path:
            metrics |= self._path.metrics()
        elif self.settings.stopping_fraction:
            metrics["model/best_epoch"] = load_checkpoint(self.folder.checkpoint("best"))["epoch"]
        if self._pretraining:
            model = self.untrained(self.params["seed"])
            model.load_state_dict(load_checkpoint(self.folder.checkpoint(f"epoch-{self.settings.epochs}")))
            metrics["pretrain/likelihood"] = score_choices(model, Batcher.of(task.validation))["likelihood"]
        return metrics | prefixed("cognitive", self._fit) | task.scale_metrics

    def engine(self, policies: Policies, settings: Analysing, **options: Any) -> Audit:
        """Of the task's hidden variables, the cognitive model's and the user's labels."""
        return choice_audit(self.study(policies.trained), policies, **options)

    def study(self, model: Model, seed: int = 0) -> ChoiceStudy:
        """What the analyses of this network are given."""
        return ChoiceStudy(self.data, model, self.agent, self.fitted, seed)

    def steps(self, analysis: Analysis) -> dict[str, Stage]:
        """The baselines at any level, and then the study of the network and its audit."""
        found = baseline_steps(self.data, self.folder, analysis)
        if not (self.epochs and analysis.reaches("quick")):
            return found
        settings = self.analysis_settings(analysis)
        study = self.study(self.model(), settings.seed)
        found |= choice_steps(study, lesions=analysis.reaches("probes"), policies=partial(self.policies, settings))
        if isinstance(study.model, DisRNN) and not self.data.agent:
            found["export"] = lambda: Findings({}, {LATENTS: np.frombuffer(to_tsv(self.latents()), dtype=np.uint8)})
        return found | super().steps(analysis)

    def audit_keywords(self, model: Model, episodes: Episodes) -> tuple[Episodes, dict[str, Any]]:
        """With the cognitive model's variables among the labels, and any participants' embeddings."""
        if not self.data.episodes.labels.keys() <= episodes.labels.keys():  # the user has made trials of their own
            return with_embeddings(model, episodes), {}
        labels, kinds = choice_labels(self.study(model), episodes)
        shown = replace(with_embeddings(model, episodes), labels={**episodes.labels, **labels})
        return policy_keywords(shown, kinds or {"reward": None})

    def figures(self, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        """Training curves, learning curves and a DisRNN's latents."""
        from inherited_learned.tasks.choices.figures.run import choice_figures

        over = "episodes" if self.data.split_by == "episode" else "agents" if self.data.agent else "participants"
        return choice_figures(self.title, self.folder.curves(), metrics, arrays, over) if self.epochs else {}

    def latents(self) -> "DataFrame":
        """Each trial with the network's states and predictions."""
        model = self.model()
        episodes = with_embeddings(model, self.data.episodes)
        states, probabilities = replay(model, episodes)
        if not isinstance(model, DisRNN):
            return latent_table(self.data, _numbered("unit", states), probabilities)
        columns = _numbered("latent", states[:, model.order[: model.open_latents]])
        columns |= _numbered("embedding", episodes.observations[:, len(self.data.coding.names) :])
        if model.signal is not None:
            columns["predicted_signal"] = predicted_signal(model, episodes, states, self.data)
        return latent_table(self.data, columns, probabilities)

    def simulated(self) -> Episodes:
        """Agents of the fitted model, who take the training participants' schedules in turn."""
        assert self.agent and self._pretraining and self._pretraining.agents
        schedules = self.data.train.select(np.arange(self._pretraining.agents) % len(self.data.train))
        return simulate(self.agent, schedules, self.data.coding, stream(self.params["seed"], "agents"), **self.fitted)

    @cached_property
    def _pretraining(self) -> Pretraining | None:
        return typed(Pretraining, self.params, "pretrain") if self.params.get("pretrain.agents") else None

    @cached_property
    def _path(self) -> PenaltyPath | None:
        return PenaltyPath.of(self.params, self.folder)

    def _phases(self, *, has_signal_head: bool) -> list[Phase]:
        def people() -> Episodes:
            return self._training_sets[0]

        first, lr = range(self.settings.epochs), self.settings.lr
        signal = standard_signal(people(), self.data) if has_signal_head else None
        phases = [Phase(first, lr, people, signal)]
        if pretraining := self._pretraining:
            tuning = range(first.stop, first.stop + pretraining.finetune_epochs)
            on_agents = Phase(first, lr, self.simulated, is_judged=False)
            phases = [on_agents, Phase(tuning, pretraining.finetune_lr, people, signal)]
        return self._path.extended(phases) if self._path else phases

    @cached_property
    def _inner(self) -> np.ndarray | None:
        """Mask of the training episodes that give no gradient, and only pick the best epoch or the penalty."""
        fraction = self.settings.stopping_fraction or (INNER_FRACTION if self._path else None)
        if fraction is None:
            return None
        task, owners = self.data, np.arange(len(self.data.train))
        if task.episodes.groups is not None:
            owners = np.unique(task.units[~task.held_out], return_inverse=True)[1]
        return hold_out_fraction(owners.max() + 1, fraction, self.params["env.split_seed"])[owners]

    @cached_property
    def _training_sets(self) -> tuple[Episodes, Episodes | None]:
        """What the gradients come from, and the inner held-out episodes. Neither has one that is held out."""
        people = self.data.train
        return (people, None) if self._inner is None else (people.select(~self._inner), people.select(self._inner))

    def _selected(self, model: Model, inner: Batcher, phase: Phase, epoch: int) -> dict[str, float]:
        """Let the inner held-out episodes judge this epoch, or this stage of a path. Returns any metric of that."""
        if self._path:
            assert isinstance(model, DisRNN)
            if epoch == phase.epochs.stop:
                self._path.end_stage(model, inner, self.data.units[~self.data.held_out][self._inner])
            return {}
        if isinstance(model, DisRNN) and model.noiseless:
            return {}
        score = score_choices(model, inner)["likelihood"]
        self._keep_best(model, score, epoch)
        return {"train/stopping_likelihood": score}

    def _keep_best(self, model: Model, score: float, epoch: int) -> None:
        """After the last epoch the model becomes the best one. Repeating an epoch changes nothing here."""
        path = self.folder.checkpoint("best")
        if not path.exists() or score > load_checkpoint(path)["score"]:
            save_checkpoint(path, {"model": model.state_dict(), "score": score, "epoch": epoch})
        if epoch == self.epochs:
            model.load_state_dict(load_checkpoint(path)["model"])

    @cached_property
    def _fit(self) -> dict[str, float]:
        """The cognitive model's parameters, from the training participants alone."""

        def fit() -> Findings:
            assert self.agent is not None
            found = fit_agent(self.agent, self.data.train, len(self.data.coding.responses))
            if not found.converged:
                log.warning("the fit of env.model=%s did not converge", name)
            return Findings(found.parameters | {"converged": found.converged, "at_limits": found.at_limits})

        name = self.params.get("env.model") or ""
        return cached(fit, self.folder.path / "agent.npz").metrics if name else {}


def _numbered(word: str, values: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{word}_{k}": column for k, column in enumerate(values.T, start=1)}


def _without_pretraining(settings: Settings) -> Settings:
    return settings | {key: None for key in settings if key.startswith("pretrain.")}
