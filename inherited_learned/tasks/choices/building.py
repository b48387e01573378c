"""Make a data set of choices from what an environment returns: play it if need be, split it, and scale its rewards."""

import copy
import logging

import numpy as np

from inherited_learned.components.component import Component
from inherited_learned.data.choices import LARGEST_INPUT
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.splits import hold_out_episodes, hold_out_fold, hold_out_fraction
from inherited_learned.envs.agents import Agent
from inherited_learned.envs.choice_coding import Coding
from inherited_learned.envs.choice_dataset import ChoiceData, ChoiceDataset, payoffs_of, require_size, trials_of
from inherited_learned.envs.schedules import simulate
from inherited_learned.envs.stepwise import CONVENTION, agent_of
from inherited_learned.errors import InputError
from inherited_learned.runs.config.settings import Settings, typed
from inherited_learned.tasks.choices.settings import ChoiceSplit

log = logging.getLogger(__name__)


def choice_dataset(data: ChoiceData, settings: Settings) -> ChoiceDataset:
    """From checked settings. Every scale comes from the training episodes alone."""
    split = typed(ChoiceSplit, settings, "env")
    episodes, coding, player = data.episodes, data.coding, split.agent
    if (data.rng is None) != (player is None):
        raise InputError("env.agent is for an environment whose trials are yet to be played, and such a one needs it.")
    held_out = _held_out(episodes, split)
    if data.rng is not None:
        component = Component.of(settings, "env.agent", "cognitive")
        with component.blamed(CONVENTION):
            agent = _suited(component, episodes, coding, payoffs_of(episodes))
            episodes = simulate(agent, episodes, coding, copy.deepcopy(data.rng))
    else:
        if len(np.unique(held_out[episodes.episode_index[episodes.require_actions() >= 0]])) < 2:
            raise InputError("One side of the split has no response. Use more episodes, or another env.split_seed.")
        training = episodes.select(~held_out)
        coding = coding.with_reward_range(training)
        coding = coding.with_input_scales(training) if data.any_scale else coding
    task = ChoiceDataset(coding, coding.observed(episodes), held_out, data.source, player, split.split_by or "group")
    if data.any_scale:
        _note_unseen_sizes(task)
    model = _model(task, settings) if split.model else None
    if agents := settings.get("pretrain.agents"):
        _require_pretrainable(task, model, agents)
    return task


def _held_out(episodes: Episodes, split: ChoiceSplit) -> np.ndarray:
    each = np.arange(len(episodes))
    owners = each if episodes.groups is None else episodes.groups
    if split.folds:
        hold_out = hold_out_episodes if split.split_by == "episode" else hold_out_fold
        return hold_out(owners, split.folds, split.fold or 0, split.split_seed)
    assert split.validation_fraction is not None
    places = np.unique(owners, return_inverse=True)[1] if split.split_by == "group" else each
    return hold_out_fraction(places.max() + 1, split.validation_fraction, split.split_seed)[places]


def _suited(component: Component, episodes: Episodes, coding: Coding, rewards: np.ndarray | None = None) -> Agent:
    agent = agent_of(component)
    if need := agent.unmet_need_of(trials_of(episodes), coding, rewards):
        raise InputError(f"{component.key}={component.name} needs {need}. Recode the data, or choose another model.")
    return agent


def _model(task: ChoiceDataset, settings: Settings) -> Agent:
    component, trials = Component.of(settings, "env.model", "cognitive"), trials_of(task.episodes)
    with component.blamed(CONVENTION):
        agent = _suited(component, task.episodes, task.coding)
        if not component.is_builtin:
            agent.replay(trials, len(task.coding.responses))
    return agent


def _require_pretrainable(task: ChoiceDataset, model: Agent | None, agents: int) -> None:
    if not (model and model.one_response_pays):
        raise InputError(
            "pretrain.agents needs a model such as env.model=filter or env.model=sr, and a task that rewards "
            "exactly one response on each trial. In any other, what a simulated agent would have earned is unknown."
        )
    if not np.isin(trials_of(task.episodes).reward.clip(0, 1), (0, 1)).all():
        raise InputError(
            "pretrain.agents cannot tell what a simulated agent would earn. Recode the rewards as 0 and 1."
        )
    if task.coding.after:
        raise InputError(
            "pretrain.agents does not go with env.after: what would have followed a simulated agent's choice is "
            "unknown. Drop one of them."
        )
    require_size(agents * int(task.episodes.lengths.mean()), len(task.coding.names), "Lower pretrain.agents.")


def _note_unseen_sizes(task: ChoiceDataset) -> None:
    """Such as one participant's rewards in cents, and the others' in dollars."""
    sizes, held = np.abs(task.episodes.observations), task.held_out[task.episodes.episode_index]
    trained, unseen = sizes[~held].max(axis=0), sizes[held].max(axis=0)
    for place in np.flatnonzero(unseen > np.maximum(2 * trained, LARGEST_INPUT)):
        divisor = task.coding.divisors[place]
        log.warning(
            "Note: the input '%s' reaches a size of %.4g in the held-out trials, but only %.4g in training. Check that "
            "all rows use one unit.",
            *(task.coding.names[place], unseen[place] * divisor, trained[place] * divisor),
        )
