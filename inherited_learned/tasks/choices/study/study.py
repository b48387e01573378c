"""The analysis of a network that was trained on choices. All of it is on the held-out episodes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.signal import lfilter

from inherited_learned.analysis import latents
from inherited_learned.analysis.findings import Findings, metric_word, prefixed, stream
from inherited_learned.analysis.habits import habits, mean_by_owner, resampled_payoffs
from inherited_learned.analysis.learning_curves import curves, places_of
from inherited_learned.analysis.projections import Projection, lesion_along
from inherited_learned.auditing.measures.lesions.replays import HeldOut
from inherited_learned.data.choices import OWN, SIGNAL
from inherited_learned.data.episodes import Episodes, distinct_rows
from inherited_learned.envs.agents import Agent
from inherited_learned.envs.choice_dataset import ChoiceDataset, trials_of
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.disrnn_subjects import with_embeddings
from inherited_learned.models.model import Model
from inherited_learned.networks.torch.policy import PolicyNetwork
from inherited_learned.runs.policy_audit import Policies
from inherited_learned.tasks.choices.study.individuals import individuals
from inherited_learned.tasks.choices.study.playing import Play, play
from inherited_learned.tasks.choices.study.signals import signal_fit
from inherited_learned.tasks.choices.training import likelihood
from inherited_learned.training.targets import empirical_policy

RECOVERY_R, RECOVERY_GAP = 0.95, 0.005
_RULE_STEPS, _TRIALS_DRAWN = 20_000, 512
_TRACE_RATE = 0.2


@dataclass(frozen=True, eq=False)
class ChoiceStudy:
    """One run on a choice task."""

    task: ChoiceDataset
    model: Model
    agent: Agent | None  # the one that made the choices, or else the one that was fitted to the training participants
    parameters: Mapping[str, float]  # of a fitted agent
    seed: int = 0

    @cached_property
    def shown(self) -> Episodes:
        """All the episodes as the network reads them, which is with its embeddings if it has any."""
        return with_embeddings(self.model, self.task.episodes)

    @cached_property
    def held_out(self) -> Episodes:
        """Those of `shown` that are held out. Each of their groups counts once: a participant, or an episode."""
        return replace(self.shown.select(self.task.held_out), groups=self.task.units[self.task.held_out])

    @cached_property
    def replays(self) -> HeldOut:
        """The network on all the held-out trials. An audit's own replays are of a sample, so they would not do."""
        return HeldOut(PolicyNetwork(lambda: self.model, "the network"), self.held_out)

    @cached_property
    def played(self) -> Play | None:
        """`play` with no lesion."""
        return self.play(None)

    def play(self, lesion: Projection | None) -> Play | None:
        """The network by itself on the held-out schedules. None if other outcomes than rewards follow a choice."""
        if self.task.coding.after:
            return None
        payoffs = self.held_out.labels.get("payoffs")
        if payoffs is None:
            payoffs = resampled_payoffs(self.held_out, self.model.actions, stream(self.seed, "payoffs"))
        return play(self.model, self.held_out, payoffs, self.task.coding, stream(self.seed, "play"), lesion)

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
        if not self.task.agent:  # people's habits, for which a cognitive model may have no variable
            reward = np.where(choice < 0, 0, labels["reward"] - labels["reward"][choice >= 0].mean())
            found["recent_rewards"] = _trace(reward, episodes)
            if self.model.actions == 2:
                side = np.where(choice < 0, 0, 2.0 * choice - 1)
                found["recent_choices"] = _trace(side, episodes)
                found["recently_better_response"] = _trace(side * reward, episodes)
        for name, values in own_labels(episodes).items():
            words, codes = np.unique(values, return_inverse=True)
            if values.dtype.kind != "U" or len(words) == 2:
                found[name] = codes if values.dtype.kind == "U" else values
        return found


def own_labels(episodes: Episodes) -> dict[str, np.ndarray]:
    """The columns in `env.labels`, by their names in the metrics."""
    named = episodes.labels.items()
    return {f"label_{metric_word(name.removeprefix(OWN))}": values for name, values in named if name.startswith(OWN)}


def choice_steps(
    study: ChoiceStudy, *, lesions: bool, policies: Callable[[], Policies] | None = None
) -> dict[str, Callable[[], Findings]]:
    """By name: those that this task and network allow. The fit to a signal needs `policies`, which makes the twins."""
    steps: dict[str, Callable[[], Findings]] = {"references": partial(by_participant, study)}
    steps["habits"] = partial(repeating, study)
    if policies and SIGNAL in study.task.episodes.labels:
        steps["signal"] = lambda: signal_fit(
            study.task, study.shown, policies(), study.agent_variables(study.task.episodes), study.seed
        )
    if _has_blocks(study.task.episodes):
        steps["behaviour"] = partial(behaviour, study)
    if isinstance(study.model, DisRNN):
        steps["latents"] = partial(read_latents, study, study.model)
        if study.model.subjects:
            steps["embedding"] = partial(individuals, study.task, study.model)
        if lesions:
            steps["lesions"] = partial(lesion_each, study, study.model)
    return steps


def by_participant(study: ChoiceStudy) -> Findings:
    """The network beside a table of the choices that followed each input, and each participant's likelihoods."""
    task, held_out = study.task, study.held_out
    inputs = task.episodes.observations[:, : len(task.coding.names) - len(task.coding.inputs)]
    kinds = distinct_rows(latents.coarse(inputs, 4))[1]
    held = task.held_out[task.episodes.episode_index]
    table = empirical_policy(kinds[~held], task.train.require_actions(), (kinds.max() + 1, study.model.actions))
    others = {f"reference/{name}/": p for name, p in (study.references | {"memoryless": table[kinds[held]]}).items()}
    metrics = {"reference/memoryless/likelihood": likelihood(table[kinds[held]], held_out)}
    for name in np.unique(task.units[task.held_out]) if task.episodes.groups is not None else ():
        chosen = np.flatnonzero(held_out.groups == name)
        own, rows, group = held_out.select(chosen), held_out.rows_of(chosen), f"group_{metric_word(name)}"
        if not (scored := (own.require_actions() >= 0).sum()):
            continue
        metrics[f"{group}/steps"] = scored
        for prefix, probabilities in ({"": study.replays.outputs()} | others).items():
            metrics[f"{prefix}{group}/likelihood"] = likelihood(probabilities[rows], own)
    return Findings(metrics)


def repeating(study: ChoiceStudy) -> Findings:
    """When a response is repeated: in the data, as the network predicts it, and as the network plays by itself."""
    held_out = study.held_out
    choice, reward = held_out.require_actions(), held_out.labels["reward"]
    owners = np.unique(np.asarray(held_out.groups), return_inverse=True)[1][held_out.episode_index]
    sources = {
        "data": Play(np.eye(study.model.actions)[choice], choice, reward),
        "predicted": Play(study.replays.outputs(), choice, reward),
    }
    if study.played:
        sources["played"] = study.played
    usual, metrics = reward[choice >= 0].mean(), dict[str, float]()
    for source, each in sources.items():
        found = habits(held_out, each.choice, each.reward > usual, each.probabilities, owners)
        if source != "predicted":
            found["reward"] = mean_by_owner(each.reward[choice >= 0], owners[choice >= 0])
        for name, (mean, se, _) in found.items():
            metrics |= {f"habits/{source}/{name}": mean, f"habits/{source}/{name}/se": se}
    return Findings(metrics)


def behaviour(study: ChoiceStudy) -> Findings:
    """Accuracy of the data, as the network predicts it from the data's own history, and as it plays by itself."""
    held_out, metrics = study.held_out, dict[str, float]()
    sources = {"data": held_out.require_actions() == held_out.labels["correct"]} | _accuracies(study, None)
    for source, correct in sources.items():
        for name, found in curves(correct.astype(float), held_out, inference=_has_inference(held_out)).items():
            metrics |= {f"accuracy/{source}/{name}": found.mean, f"accuracy/{source}/{name}/se": found.se}
            metrics[f"accuracy/n/{name}"] = found.n
    return Findings(metrics)


def read_latents(study: ChoiceStudy, model: DisRNN) -> Findings:
    """Which bottlenecks are open, what each open latent follows, and how it is updated."""
    held_out, states = study.held_out, study.replays.intact.states
    names, sessions = held_out.feature_names or (), latents.session_masks(held_out)
    found, opened = latents.bottlenecks(model, names), states[:, model.order[: model.open_latents]]
    variables = study.variables(held_out)
    r = latents.correlations(opened, variables)
    for number, row in enumerate(r, start=1):
        found.metrics.update(prefixed(f"latent_{number}/r", dict(zip(variables, row, strict=True))))
    found.arrays["latent_names"] = np.array(latents.latent_names(opened, variables, sessions), dtype=str)
    if len(sessions) > 1:
        within = latents.strength_within(opened, variables, sessions)
        for number, row in enumerate(within, start=1):
            found.metrics.update(prefixed(f"latent_{number}/r_within_sessions", dict(zip(variables, row, strict=True))))
    if study.task.agent and not study.task.coding.stimuli:  # on the bandit, the agent's variables are all there is
        true = list(study.agent_variables(held_out))
        best = latents.matched(r[:, : len(true)])
        gap = likelihood(study.references["agent"], held_out) - likelihood(study.replays.outputs(), held_out)
        passed = model.open_latents == len(true) and best.min() > RECOVERY_R and abs(gap) <= RECOVERY_GAP
        found.metrics.update(prefixed("recovery", dict(zip(true, best, strict=True)) | {"passed": passed}))
    first = slice(min(held_out.lengths[0], _TRIALS_DRAWN))
    some = slice(_RULE_STEPS)
    divisors = np.append(study.task.coding.divisors, np.ones(model.subject_size))
    found.arrays.update(latents.update_rules(model, held_out.observations[some], states[some], names, divisors))
    found.arrays.update({"course/latents": opened[first], "course/r": r, "course/names": np.array(list(variables))})
    found.arrays["course/variables"] = np.array([values[first] for values in variables.values()], dtype=np.float32)
    return found


def lesion_each(study: ChoiceStudy, model: DisRNN) -> Findings:
    """Each open latent is held at its mean on every trial, and then all the closed ones are at once, as a control."""
    held_out, order, count = study.held_out, model.order, model.open_latents
    sets = {"none": order[:0], **{f"latent_{k + 1}": order[k : k + 1] for k in range(count)}, "closed": order[count:]}
    metrics: dict[str, float] = {}
    inference = _has_inference(held_out)
    for name, chosen in sets.items():
        lesion = lesion_along(np.eye(len(order))[:, chosen], study.replays.space, to_mean=True)
        metrics[f"lesion/{name}/likelihood"] = likelihood(study.replays.outputs(lesion), held_out)
        for source, correct in _accuracies(study, lesion).items() if inference else ():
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
    return bool(((choice == labels["correct"]) == (trials_of(episodes).reward > 0))[choice >= 0].all())


def _accuracies(study: ChoiceStudy, lesion: Projection | None) -> dict[str, np.ndarray]:
    correct, found = study.task.validation.labels["correct"], {"predicted": study.replays.outputs(lesion)}
    if played := study.played if lesion is None else study.play(lesion):
        found["played"] = played.probabilities
    return {source: p[np.arange(len(p)), correct] for source, p in found.items()}


def _trace(values: np.ndarray, episodes: Episodes) -> np.ndarray:
    """On each trial, a running mean of the episode's earlier values."""
    parts = np.split(values - values.mean(), episodes.offsets[1:-1])
    return np.concatenate([lfilter([0, _TRACE_RATE], [1, _TRACE_RATE - 1], part) for part in parts])
