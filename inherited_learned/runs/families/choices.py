"""A run on a choice task. With pre-training its stages are: fit the agent, simulate, train, and fine-tune."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch

from inherited_learned.analysis.findings import Findings, prefixed, stream
from inherited_learned.auditing.report.report import Report
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.splits import hold_out_fraction
from inherited_learned.envs.agents import AGENTS
from inherited_learned.envs.choice_task import ChoiceTask
from inherited_learned.envs.schedules import simulate
from inherited_learned.errors import InputError
from inherited_learned.models.batch import Batcher
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.model import Model
from inherited_learned.models.replay import replay
from inherited_learned.runs.config.identity import Analysis
from inherited_learned.runs.families.family import Epochs, audit_step, model_for
from inherited_learned.runs.load import StoredRun
from inherited_learned.runs.storage.folder import LATENTS
from inherited_learned.runs.storage.stages import Stage, cached
from inherited_learned.studies.choices.study import ChoiceStudy, choice_steps, own_labels
from inherited_learned.studies.policy_audit import audit_policy
from inherited_learned.training.checkpoints import load_checkpoint, save_checkpoint
from inherited_learned.training.choices import Phase, likelihood, score_choices, train_phase
from inherited_learned.training.cognitive import fit_agent
from inherited_learned.training.loop import make_optimizer, require_sane

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)

_AUDITED_STEPS = 50_000, 50_000


@dataclass(frozen=True)
class ChoiceFamily:
    run: StoredRun

    @property
    def task(self) -> ChoiceTask:
        return self.run.task

    def untrained(self, seed: int) -> Model:
        return model_for(self.run.params, len(self.task.coding.names), len(self.task.coding.responses), seed)

    def optimizer(self, model: Model) -> torch.optim.Optimizer:
        return make_optimizer(model)

    def train(self, model: Model, optimizer: torch.optim.Optimizer, epochs_done: int) -> Epochs:
        params, (people, stopping) = self.run.params, self._training_sets
        held_out = Batcher.of(self.task.validation, model.device)
        inner = None if stopping is None else Batcher.of(stopping, model.device)
        epoch, phases = epochs_done, self._phases
        for phase in (phase for phase in phases if epochs_done < phase.epochs.stop):
            episodes = people if phase is phases[-1] else self.simulated()
            for metrics in train_phase(model, optimizer, episodes, phase, seed=params["seed"], epochs_done=epoch):
                require_sane(metrics, epoch)
                epoch += 1
                if inner and phase is phases[-1] and not (isinstance(model, DisRNN) and model.noiseless):
                    metrics["train/stopping_likelihood"] = score_choices(model, inner)["likelihood"]
                    self._keep_best(model, metrics["train/stopping_likelihood"], epoch)
                if epoch % params["train.validate_every"] == 0 or epoch == phase.epochs.stop:
                    metrics |= prefixed("val", score_choices(model, held_out))
                if isinstance(model, DisRNN):
                    metrics["disrnn/open_latents"] = model.open_latents
                yield require_sane(metrics, epoch - 1)

    def summary(self, model: Model) -> dict[str, float]:
        task, params = self.task, self.run.params
        metrics = {"train/likelihood": score_choices(model, Batcher.of(self._training_sets[0]))["likelihood"]}
        for name, probabilities in self._study(model).references.items():
            metrics[f"reference/{name}/likelihood"] = likelihood(probabilities, task.validation)
        if isinstance(model, DisRNN):
            metrics["disrnn/open_latents"] = model.open_latents
        if params["train.stopping_fraction"]:
            metrics["model/best_epoch"] = load_checkpoint(self.run.folder.checkpoint("best"))["epoch"]
        if len(self._phases) > 1:
            model = self.untrained(params["seed"])
            model.load_state_dict(load_checkpoint(self.run.folder.checkpoint(f"epoch-{params['train.epochs']}")))
            metrics["pretrain/likelihood"] = score_choices(model, Batcher.of(task.validation))["likelihood"]
        return metrics | prefixed("cognitive", self._fit)

    def steps(self, analysis: Analysis) -> dict[str, Stage]:
        if not analysis.reaches("quick"):
            return {}
        study = self._study(self.run.model(), analysis.settings["seed"])
        export = {"export": self._export} if isinstance(study.model, DisRNN) and not self.task.agent else {}
        return choice_steps(study, lesions=analysis.reaches("probes")) | export | audit_step(self, analysis)

    def audit(self, seed: int) -> Report:
        episodes, model = self.task.episodes, self.run.model()
        labels = {name: episodes.labels[name] for name in ("context", "pair") if name in episodes.labels}
        if (session := episodes.labels["session"]).max() > 0:  # a code may change its sign with each set of stimuli
            last = session == session.max()
            labels |= {f"{name}_last_session": np.where(last, each.astype(int), -1) for name, each in labels.items()}
        kinds = dict.fromkeys(labels, "class")
        for name, values in (self._study(model).agent_variables(episodes) | own_labels(episodes)).items():
            words = values.dtype.kind == "U" or len(np.unique(values[:100_000])) == 2
            labels[name] = np.unique(values, return_inverse=True)[1] if words else values
            kinds[name] = "class" if words else "number"
        if not labels:
            raise InputError("This run has nothing to audit. Set env.model, env.context or env.labels.")
        return audit_policy(
            *(
                model,
                self.run.model(trained=False),
                self.untrained,
                replace(episodes, labels=labels),
                self.task.held_out,
            ),
            labels=kinds,
            chunk_length=None,
            title=self.run.name,
            seed=seed,
            steps=_AUDITED_STEPS,
            by_group=episodes.groups is not None,
        )

    def figures(self, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        from inherited_learned.reports.figures.choices import choice_figures

        return choice_figures(self.run.name, self.run.folder.curves(), metrics, arrays)

    def latents(self) -> "DataFrame":
        from inherited_learned.reports.latent_table import latent_table

        model = self.run.model()
        states, probabilities = replay(model, self.task.episodes)
        word, shown = (
            ("latent", model.order[: model.open_latents])
            if isinstance(model, DisRNN)
            else ("unit", range(model.hidden_size))
        )
        return latent_table(
            self.task, {f"{word}_{k}": states[:, i] for k, i in enumerate(shown, start=1)}, probabilities
        )

    def simulated(self) -> Episodes:
        """Agents of the fitted model, who take the training participants' schedules in turn."""
        params, people = self.run.params, self.task.train
        schedules = people.select(np.arange(params["pretrain.agents"]) % len(people))
        fitted = {name: self._fit[name] for name in AGENTS[params["env.model"]].parameters}
        return simulate(params["env.model"], schedules, self.task.coding, stream(params["seed"], "agents"), **fitted)

    @cached_property
    def _phases(self) -> list[Phase]:
        params, shared = self.run.params, ("epoch_steps", "batch_size", "clip_norm")
        first = Phase(range(params["train.epochs"]), params["train.lr"], *(params[f"train.{key}"] for key in shared))
        if not params.get("pretrain.agents"):
            return [first]
        return [
            first,
            replace(first, epochs=range(first.epochs.stop, self.run.epochs), lr=params["pretrain.finetune_lr"]),
        ]

    @cached_property
    def _training_sets(self) -> tuple[Episodes, Episodes | None]:
        """What the gradients come from, and what picks the best epoch. Neither has a held-out participant."""
        people, fraction = self.task.train, self.run.params["train.stopping_fraction"]
        if fraction is None:
            return people, None
        owners = np.arange(len(people)) if people.groups is None else np.unique(people.groups, return_inverse=True)[1]
        aside = hold_out_fraction(owners.max() + 1, fraction, self.run.params["env.split_seed"])[owners]
        return people.select(~aside), people.select(aside)

    def _keep_best(self, model: Model, score: float, epoch: int) -> None:
        """After the last epoch the model becomes the best one. Repeating an epoch changes nothing here."""
        path = self.run.folder.checkpoint("best")
        if not path.exists() or score > load_checkpoint(path)["score"]:
            save_checkpoint(path, {"model": model.state_dict(), "score": score, "epoch": epoch})
        if epoch == self.run.epochs:
            model.load_state_dict(load_checkpoint(path)["model"])

    @cached_property
    def _fit(self) -> dict[str, float]:
        """The cognitive model's parameters, from the training participants alone."""

        def fit() -> Findings:
            found = fit_agent(AGENTS[name], self.task.train, len(self.task.coding.responses))
            if not found.converged:
                log.warning("the fit of env.model=%s did not converge", name)
            return Findings(found.parameters | {"converged": found.converged, "at_limits": found.at_limits})

        name = self.run.params.get("env.model") or ""
        return cached(fit, self.run.path / "agent.npz").metrics if name else {}

    def _study(self, model: Model, seed: int = 0) -> ChoiceStudy:
        fitted = {name: value for name, value in self._fit.items() if name not in ("converged", "at_limits")}
        return ChoiceStudy(self.task, model, self.task.agent or self.run.params["env.model"], fitted, seed)

    def _export(self) -> Findings:
        from inherited_learned.reports.latent_table import to_tsv

        return Findings({}, {LATENTS: np.frombuffer(to_tsv(self.latents()), dtype=np.uint8)})
