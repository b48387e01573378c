"""The analysis of a network that was trained on choices. All of it is on the held-out episodes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch

from inherited_learned.analysis import latents
from inherited_learned.analysis.findings import Findings, metric_word, prefixed, stream
from inherited_learned.analysis.learning_curves import MOST_SESSIONS, curves, places_of
from inherited_learned.analysis.lesions import lesion_along
from inherited_learned.auditing.replays import HeldOut
from inherited_learned.data.choices import OWN
from inherited_learned.data.episodes import Episodes, distinct_rows
from inherited_learned.envs.agents import Agent
from inherited_learned.envs.choice_task import ChoiceTask, Coding, trials_of
from inherited_learned.models.batch import single_step
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.model import Model, StateEdit
from inherited_learned.studies.policy_audit import player
from inherited_learned.training.choices import likelihood
from inherited_learned.training.targets import empirical_policy

RECOVERY_R, RECOVERY_GAP = 0.95, 0.005
_RULE_STEPS, _TRIALS_DRAWN = 20_000, 512


@dataclass(frozen=True, eq=False)
class ChoiceStudy:
    """One run on a choice task."""

    task: ChoiceTask
    model: Model
    agent: Agent | None  # the one that made the choices, or else the one that was fitted to the training participants
    parameters: Mapping[str, float]  # of a fitted agent
    seed: int = 0

    @cached_property
    def replays(self) -> HeldOut:
        """The network on the held-out trials."""
        return HeldOut(player(self.model, self.task.episodes), self.task.held_out)

    @cached_property
    def references(self) -> dict[str, np.ndarray]:
        """Each reference model's probabilities on the held-out trials."""
        if self.agent is None:
            return {}
        trials, responses = trials_of(self.task.validation), self.model.actions
        predicted = self.agent.replay(trials, responses, **self.parameters).probabilities
        return {"agent" if self.task.agent else "cognitive": predicted}

    def agent_variables(self, episodes: Episodes) -> dict[str, np.ndarray]:
        """The cognitive model's own variables on each trial, such as its values."""
        if self.agent is None:
            return {}
        agent, responses = self.agent, self.model.actions
        values = agent.replay(trials_of(episodes), responses, **self.parameters).variables
        return dict(zip(agent.variable_names(responses), values.T, strict=True))

    def variables(self, episodes: Episodes) -> dict[str, np.ndarray]:
        """What a latent might follow: the agent's variables, the task's, and the trial before."""
        labels, choice = episodes.labels, episodes.require_actions()
        found = self.agent_variables(episodes) | {"trial": episodes.clock}
        found |= {name: labels[name] for name in ("context", "pair", "correct", "session") if name in labels}
        if "pair" not in labels:
            found["stimulus"] = labels["stimulus"]
        if "context" in labels:
            found["trial_in_block"] = places_of(episodes).in_block
        before = {
            "last_choice": np.where(choice < 0, choice[choice >= 0].mean(), choice),
            "last_reward": labels["reward"],
        }
        before |= {"last_pair": labels["pair"]} if "pair" in labels else {}
        found |= {name: np.where(episodes.clock > 0, np.roll(each, 1), each.mean()) for name, each in before.items()}
        for name, values in own_labels(episodes).items():
            words, codes = np.unique(values, return_inverse=True)
            if values.dtype.kind != "U" or len(words) == 2:
                found[name] = codes if values.dtype.kind == "U" else values
        return found


def own_labels(episodes: Episodes) -> dict[str, np.ndarray]:
    """The columns in `env.labels`, by their names in the metrics."""
    named = episodes.labels.items()
    return {f"label_{metric_word(name.removeprefix(OWN))}": values for name, values in named if name.startswith(OWN)}


def choice_steps(study: ChoiceStudy, *, lesions: bool) -> dict[str, Callable[[], Findings]]:
    """By name: those that this task and network allow."""
    steps: dict[str, Callable[[], Findings]] = {"references": partial(by_participant, study)}
    if _has_blocks(study.task.episodes):
        steps["behaviour"] = partial(behaviour, study)
    if isinstance(study.model, DisRNN):
        steps["latents"] = partial(read_latents, study, study.model)
        if lesions:
            steps["lesions"] = partial(lesion_each, study, study.model)
    return steps


def by_participant(study: ChoiceStudy) -> Findings:
    """The network beside a table of the choices that followed each input, and each participant's likelihoods."""
    task, held_out = study.task, study.task.validation
    kinds = distinct_rows(task.episodes.observations[:, : len(task.coding.names) - len(task.coding.inputs)])[1]
    held = task.held_out[task.episodes.episode_index]
    table = empirical_policy(kinds[~held], task.train.require_actions(), (kinds.max() + 1, study.model.actions))
    others = {f"reference/{name}/": p for name, p in (study.references | {"memoryless": table[kinds[held]]}).items()}
    metrics = {"reference/memoryless/likelihood": likelihood(table[kinds[held]], held_out)}
    for name in np.unique(held_out.groups) if held_out.groups is not None else ():
        chosen = np.flatnonzero(held_out.groups == name)
        own, rows, group = held_out.select(chosen), held_out.rows_of(chosen), f"group_{metric_word(name)}"
        metrics[f"{group}/steps"] = (own.require_actions() >= 0).sum()
        for prefix, probabilities in ({"": study.replays.outputs()} | others).items():
            metrics[f"{prefix}{group}/likelihood"] = likelihood(probabilities[rows], own)
    return Findings(metrics)


def behaviour(study: ChoiceStudy) -> Findings:
    """Accuracy of the data, as the network predicts it from the data's own history, and as it plays by itself."""
    held_out, metrics = study.task.validation, dict[str, float]()
    sources = {"data": held_out.require_actions() == held_out.labels["correct"]} | _accuracies(study, None)
    for source, correct in sources.items():
        for name, found in curves(correct.astype(float), held_out, inference=_has_inference(held_out)).items():
            metrics |= {f"accuracy/{source}/{name}": found.mean, f"accuracy/{source}/{name}/se": found.se}
            metrics[f"accuracy/n/{name}"] = found.n
    return Findings(metrics)


def read_latents(study: ChoiceStudy, model: DisRNN) -> Findings:
    """Which bottlenecks are open, what each open latent follows, and how it is updated."""
    held_out, names, states = study.task.validation, study.task.coding.names, study.replays.intact.states
    found, opened = latents.bottlenecks(model, names), states[:, model.order[: model.open_latents]]
    variables = study.variables(held_out)
    r = latents.correlations(opened, variables)
    for number, row in enumerate(r, start=1):
        found.metrics.update(prefixed(f"latent_{number}/r", dict(zip(variables, row, strict=True))))
    if 1 < len(sessions := np.unique(held_out.labels["session"])) <= MOST_SESSIONS:
        within = latents.strength_within(opened, variables, [held_out.labels["session"] == k for k in sessions])
        for number, row in enumerate(within, start=1):
            found.metrics.update(prefixed(f"latent_{number}/r_within_sessions", dict(zip(variables, row, strict=True))))
    if study.task.agent and not study.task.coding.stimuli:  # on the bandit, the agent's variables are all there is
        true = list(study.agent_variables(held_out))
        best = latents.matched(r[:, : len(true)])
        gap = likelihood(study.references["agent"], held_out) - likelihood(study.replays.outputs(), held_out)
        passed = model.open_latents == len(true) and best.min() > RECOVERY_R and abs(gap) <= RECOVERY_GAP
        found.metrics.update(prefixed("recovery", dict(zip(true, best, strict=True)) | {"passed": passed}))
    first = slice(min(held_out.lengths[0], _TRIALS_DRAWN))
    found.arrays.update(latents.update_rules(model, held_out.observations[:_RULE_STEPS], states[:_RULE_STEPS], names))
    found.arrays.update({"course/latents": opened[first], "course/r": r, "course/names": np.array(list(variables))})
    found.arrays["course/variables"] = np.array([values[first] for values in variables.values()], dtype=np.float32)
    return found


def lesion_each(study: ChoiceStudy, model: DisRNN) -> Findings:
    """Each open latent is held at its mean on every trial, and then all the closed ones are at once, as a control."""
    held_out, order, count = study.task.validation, model.order, model.open_latents
    sets = {"none": order[:0], **{f"latent_{k + 1}": order[k : k + 1] for k in range(count)}, "closed": order[count:]}
    metrics: dict[str, float] = {}
    inference = _has_inference(held_out)
    for name, chosen in sets.items():
        lesion = lesion_along(np.eye(len(order))[:, chosen], study.replays.space, to_mean=True)
        predicted = study.replays.outputs(lesion)
        metrics[f"lesion/{name}/likelihood"] = likelihood(predicted, held_out)
        for source, correct in _accuracies(study, lesion, predicted).items() if inference else ():
            if found := curves(correct, held_out, inference=True).get("inference"):
                metrics |= {
                    f"lesion/{name}/{source}/inference": found.mean,
                    f"lesion/{name}/{source}/inference/se": found.se,
                }
    return Findings(metrics)


def _has_blocks(episodes: Episodes) -> bool:
    return {"context", "correct"} <= set(episodes.labels)


def _has_inference(episodes: Episodes) -> bool:
    """Only if feedback never misleads does one trial reveal a switch."""
    if not _has_blocks(episodes):
        return False
    choice, labels = episodes.require_actions(), episodes.labels
    return bool(((choice == labels["correct"]) == (labels["reward"] > 0))[choice >= 0].all())


def _accuracies(
    study: ChoiceStudy, lesion: StateEdit | None, predicted: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    held_out = study.task.validation
    found = {"predicted": study.replays.outputs() if predicted is None else predicted}
    if "payoffs" in held_out.labels:
        found["played"] = play(study.model, held_out, study.task.coding, stream(study.seed, "play"), lesion)
    return {source: p[np.arange(len(p)), held_out.labels["correct"]] for source, p in found.items()}


@torch.no_grad()
def play(
    model: Model, schedules: Episodes, coding: Coding, rng: np.random.Generator, lesion: StateEdit | None = None
) -> np.ndarray:
    """(trials, responses): the probabilities of a network that is fed its own choices. Schedules are of one length."""
    probabilities, carry, feedback = np.empty((schedules.steps, model.actions)), None, None
    for rows in np.arange(schedules.steps).reshape(len(schedules), -1).T:
        seen = schedules.observations[rows]
        if feedback is not None:
            seen[:, : feedback.shape[1]] = feedback
        _, logits, carry = model.step(single_step(torch.from_numpy(seen)), carry, lesion)
        probabilities[rows] = logits.double().softmax(dim=1).numpy()
        choice = (probabilities[rows].cumsum(axis=1)[:, :-1] <= rng.random((len(rows), 1))).sum(axis=1)
        feedback = coding.feedback(choice, schedules.labels["payoffs"][rows, choice])
    return probabilities
