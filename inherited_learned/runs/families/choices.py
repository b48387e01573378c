"""A run on a choice task. With pre-training its stages are: fit the agent, simulate, train, and fine-tune."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch

from inherited_learned.analysis.findings import Findings, prefixed, stream
from inherited_learned.data.choices import SIGNAL
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.splits import hold_out_fraction
from inherited_learned.envs.agents import Agent
from inherited_learned.envs.choice_task import ChoiceTask, trials_of
from inherited_learned.envs.schedules import simulate
from inherited_learned.envs.stepwise import agent_of
from inherited_learned.models.batch import Batcher
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.disrnn_subjects import with_embeddings
from inherited_learned.models.model import Model
from inherited_learned.models.replay import replay
from inherited_learned.models.seeding import seeded
from inherited_learned.runs.families.disrnn_keys import require_fitting_keys
from inherited_learned.runs.families.family import Epochs, Family
from inherited_learned.runs.families.penalty_path import INNER_FRACTION, PenaltyPath
from inherited_learned.runs.storage.stages import cached
from inherited_learned.training.checkpoints import load_checkpoint, save_checkpoint
from inherited_learned.training.choices import Phase, likelihood, score_choices, train_phase
from inherited_learned.training.cognitive import fit_agent
from inherited_learned.training.loop import require_sane
from inherited_learned.training.signals import outcomes_of, predicted_signal, standard_signal

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)


class ChoiceFamily(Family[ChoiceTask]):
    """The network predicts each trial's choice from the trials before it."""

    @cached_property
    def agent(self) -> Agent | None:
        """The cognitive model that made the choices, or else the one that is fitted to them."""
        key = "env.agent" if self.task.agent else "env.model"
        return agent_of(self.component(key, "cognitive")) if self.params.get(key) else None

    @property
    def fitted(self) -> dict[str, float]:
        """The fitted parameters of `agent`. One that made the choices has none, and keeps its defaults."""
        return {name: value for name, value in self._fit.items() if name not in ("converged", "at_limits")}

    @property
    def epochs(self) -> int:
        """In all, with any fine-tuning and any path of penalties."""
        return self._phases[-1].epochs.stop

    def untrained(self, seed: int) -> Model:
        """A network with one output for each response. A DisRNN gets the further parts that the run asks for."""
        model = self._policy(len(self.task.coding.names), len(self.task.coding.responses), seed)
        if isinstance(model, DisRNN):
            require_fitting_keys(model.settings, self.params, self.task, self._inner)
            with seeded(int(stream(seed, "further parts").integers(2**62))):
                if model.subject_size:
                    model.add_subjects(np.unique(np.asarray(self._training_sets[0].groups)).tolist())
                if SIGNAL in self.task.episodes.labels:
                    model.add_signal_head(outcomes_of(self.task.train, self.task.coding).shape[1])
        return model

    def train(self, model: Model, optimizer: torch.optim.Optimizer, epochs_done: int) -> Epochs:
        """On simulated agents first if there is pre-training, and then on the task's own episodes."""
        params, (people, stopping) = self.params, self._training_sets
        held_out = Batcher.of(self.task.validation, model.device)
        inner = None if stopping is None else Batcher.of(stopping, model.device)
        has_head = isinstance(model, DisRNN) and model.signal is not None
        epoch = epochs_done
        for phase in (phase for phase in self._phases if epochs_done < phase.epochs.stop):
            on_agents = bool(params.get("pretrain.agents")) and phase is self._phases[0]
            episodes = self.simulated() if on_agents else people
            signal = standard_signal(people, self.task) if has_head and not on_agents else None
            trained = train_phase(
                model, optimizer, episodes, phase, seed=params["seed"], epochs_done=epoch, signal=signal
            )
            for metrics in trained:
                require_sane(metrics, epoch)
                epoch += 1
                if inner and not on_agents:
                    metrics |= self._selected(model, inner, phase, epoch)
                if epoch % params["train.validate_every"] == 0 or epoch == phase.epochs.stop:
                    metrics |= prefixed("val", score_choices(model, held_out))
                if isinstance(model, DisRNN):
                    metrics["disrnn/open_latents"] = model.open_latents
                yield require_sane(metrics, epoch - 1)

    def summary(self, model: Model) -> dict[str, float]:
        """The likelihoods of the network and of the cognitive model, and the latter's parameters."""
        task, params = self.task, self.params
        metrics: dict[str, float] = {}
        if self.epochs:
            metrics["train/likelihood"] = score_choices(model, Batcher.of(self._training_sets[0]))["likelihood"]
        if self.agent:
            predicted = self.agent.replay(trials_of(task.validation), model.actions, **self.fitted).probabilities
            reference = "agent" if task.agent else "cognitive"
            metrics[f"reference/{reference}/likelihood"] = likelihood(predicted, task.validation)
            metrics |= prefixed("cognitive", self.agent.in_user_units(self.fitted, task.coding) if self.fitted else {})
        if isinstance(model, DisRNN) and self.epochs:
            metrics["disrnn/open_latents"] = model.open_latents
        if self._path:
            metrics |= self._path.metrics()
        elif params["train.stopping_fraction"]:
            metrics["model/best_epoch"] = load_checkpoint(self.folder.checkpoint("best"))["epoch"]
        if params.get("pretrain.agents"):
            model = self.untrained(params["seed"])
            model.load_state_dict(load_checkpoint(self.folder.checkpoint(f"epoch-{params['train.epochs']}")))
            metrics["pretrain/likelihood"] = score_choices(model, Batcher.of(task.validation))["likelihood"]
        return metrics | prefixed("cognitive", self._fit) | task.scale_metrics

    def figures(self, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        """Training curves, learning curves and a DisRNN's latents."""
        from inherited_learned.reports.figures.choices import choice_figures

        over = "episodes" if self.task.split_by == "episode" else "agents" if self.task.agent else "participants"
        return choice_figures(self.name, self.folder.curves(), metrics, arrays, over) if self.epochs else {}

    def latents(self) -> "DataFrame":
        """Each trial with the network's states and predictions."""
        from inherited_learned.reports.latent_table import latent_table

        model = self.model()
        episodes = with_embeddings(model, self.task.episodes)
        states, probabilities = replay(model, episodes)
        if not isinstance(model, DisRNN):
            return latent_table(self.task, _numbered("unit", states), probabilities)
        columns = _numbered("latent", states[:, model.order[: model.open_latents]])
        columns |= _numbered("embedding", episodes.observations[:, len(self.task.coding.names) :])
        if model.signal is not None:
            columns["predicted_signal"] = predicted_signal(model, episodes, states, self.task)
        return latent_table(self.task, columns, probabilities)

    def simulated(self) -> Episodes:
        """Agents of the fitted model, who take the training participants' schedules in turn."""
        params, people = self.params, self.task.train
        schedules = people.select(np.arange(params["pretrain.agents"]) % len(people))
        assert self.agent is not None
        return simulate(self.agent, schedules, self.task.coding, stream(params["seed"], "agents"), **self.fitted)

    @cached_property
    def _path(self) -> PenaltyPath | None:
        return PenaltyPath.of(self.params, self.folder)

    @cached_property
    def _phases(self) -> list[Phase]:
        params, shared = self.params, ("epoch_steps", "batch_size", "clip_norm")
        first = Phase(range(params["train.epochs"]), params["train.lr"], *(params[f"train.{key}"] for key in shared))
        phases = [first]
        if params.get("pretrain.agents"):
            tuning = range(first.epochs.stop, super().epochs)
            phases.append(replace(first, epochs=tuning, lr=params["pretrain.finetune_lr"]))
        return self._path.extended(phases) if self._path else phases

    @cached_property
    def _inner(self) -> np.ndarray | None:
        """Mask of the training episodes that give no gradient, and only pick the best epoch or the penalty."""
        fraction = self.params["train.stopping_fraction"] or (INNER_FRACTION if self._path else None)
        if fraction is None:
            return None
        task, owners = self.task, np.arange(len(self.task.train))
        if task.episodes.groups is not None:
            owners = np.unique(task.units[~task.held_out], return_inverse=True)[1]
        return hold_out_fraction(owners.max() + 1, fraction, self.params["env.split_seed"])[owners]

    @cached_property
    def _training_sets(self) -> tuple[Episodes, Episodes | None]:
        """What the gradients come from, and the inner held-out episodes. Neither has one that is held out."""
        people = self.task.train
        return (people, None) if self._inner is None else (people.select(~self._inner), people.select(self._inner))

    def _selected(self, model: Model, inner: Batcher, phase: Phase, epoch: int) -> dict[str, float]:
        """Let the inner held-out episodes judge this epoch, or this stage of a path. Returns any metric of that."""
        if self._path:
            assert isinstance(model, DisRNN)
            if epoch == phase.epochs.stop:
                self._path.end_stage(model, inner, self.task.units[~self.task.held_out][self._inner])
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
            found = fit_agent(self.agent, self.task.train, len(self.task.coding.responses))
            if not found.converged:
                log.warning("the fit of env.model=%s did not converge", name)
            return Findings(found.parameters | {"converged": found.converged, "at_limits": found.at_limits})

        name = self.params.get("env.model") or ""
        return cached(fit, self.folder.path / "agent.npz").metrics if name else {}


def _numbered(word: str, values: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{word}_{k}": column for k, column in enumerate(values.T, start=1)}
