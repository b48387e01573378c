"""Let a network play whole episodes, many at once, and keep what it saw and did."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import softmax

from inherited_learned.data.episodes import Episodes, offsets_of
from inherited_learned.envs.gym_lanes import Single
from inherited_learned.errors import InputError
from inherited_learned.models.batch import single_step
from inherited_learned.models.model import Model
from inherited_learned.tasks.play.labels import labels_of
from inherited_learned.tasks.play.world import World

# From the inputs of the episodes that are still running, and the places that these had at the last step, to logits.
Policy = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Experience:
    """Some episodes. One that was cut short ends with a further step, which has its last observation and no action."""

    episodes: Episodes
    rewards: np.ndarray  # (steps,)
    logits: np.ndarray  # (steps, actions)
    is_cut: np.ndarray  # (episodes,): whether our limit ended it, and not the environment

    @property
    def returns(self) -> np.ndarray:
        """(episodes,): the summed rewards."""
        return np.add.reduceat(self.rewards, self.episodes.offsets[:-1])

    @property
    def acted(self) -> np.ndarray:
        """(steps,) mask of those that have an action."""
        return self.episodes.require_actions() >= 0

    @property
    def probabilities(self) -> np.ndarray:
        """Of each action, at the steps of `recording`."""
        return softmax(self.logits[self.acted].astype(np.float64), axis=1)

    def recording(self) -> Episodes:
        """Only the steps that have an action."""
        acted, episodes = self.acted, self.episodes
        return replace(
            episodes,
            observations=episodes.observations[acted],
            offsets=offsets_of(np.add.reduceat(acted.astype(np.int64), episodes.offsets[:-1])),
            actions=episodes.require_actions()[acted],
            labels={name: values[acted] for name, values in episodes.labels.items()},
        )


class _Time(NamedTuple):
    """One step of the episodes that are still running."""

    episodes: np.ndarray
    inputs: np.ndarray
    logits: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    infos: list[dict[str, Any]]


def policy_of(model: Model) -> Policy:
    """It keeps the network's memory from one step to the next, and starts afresh when it is given no places."""
    carry, device = None, model.device

    @torch.no_grad()
    def policy(inputs: np.ndarray, places: np.ndarray) -> np.ndarray:
        nonlocal carry
        if carry is not None and len(places) < len(carry):
            carry = carry[torch.from_numpy(places)] if len(places) else None
        _, logits, carry = model.step(single_step(torch.from_numpy(inputs).to(device)), carry)
        return logits.cpu().numpy()

    return policy


def play(world: World, policy: Policy, seeds: Sequence[int], *, greedy: bool, labelled: bool = False) -> Experience:
    """One episode for each seed, which also seeds the draws of its actions. `labelled` keeps what `info` says."""
    times, is_cut = list[_Time](), list[bool]()
    for part in world.in_parts(seeds):
        played, cut = _play_at_once(world, policy, part, greedy, labelled)
        times += [time._replace(episodes=time.episodes + len(is_cut)) for time in played]
        is_cut += cut
    owners, inputs, logits, actions, rewards = (np.concatenate([time[at] for time in times]) for at in range(5))
    order, infos = np.argsort(owners, kind="stable"), [info for time in times for info in time.infos]
    labels = labels_of([infos[row] for row in order]) if labelled else {}
    episodes = Episodes(inputs[order], offsets_of(np.bincount(owners)), actions[order], labels)
    return Experience(episodes, rewards[order], logits[order], np.array(is_cut))


def _play_at_once(
    world: World, policy: Policy, seeds: Sequence[int], greedy: bool, labelled: bool
) -> tuple[list[_Time], list[bool]]:
    envs, rng = world.copies(len(seeds)), np.random.default_rng(list(seeds))
    starts = [Single(env).reset(int(seed))[0] for env, seed in zip(envs, seeds, strict=True)]
    running, places = np.arange(len(envs)), np.zeros(0, dtype=np.int64)
    inputs = world.inputs([each.observation for each in starts], actions=places, rewards=np.zeros(0))
    infos = [each.info for each in starts]
    is_truncated, is_cut, times = [False] * len(envs), [False] * len(envs), list[_Time]()
    while len(running):
        logits = policy(inputs, places)
        # Gumbel noise is drawn for ended episodes too, so that one's draws do not depend on the others' lengths.
        drawn = logits if greedy else logits + rng.gumbel(size=(len(envs), world.actions))[running]
        actions, rewards = drawn.argmax(axis=1), np.zeros(len(running))
        kept = [{key: copy.copy(value) for key, value in info.items()} for info in infos] if labelled else []
        times.append(_Time(running, inputs, logits, actions, rewards, kept))
        going, observations, infos = [], [], []
        for place, (episode, action) in enumerate(zip(running.tolist(), actions.tolist(), strict=True)):
            if is_truncated[episode]:
                actions[place] = -1
                continue
            outcome = envs[episode].step(world.action(action))
            if len(outcome) != 5:
                raise InputError("Its `step` must return (observation, reward, terminated, truncated, info).")
            observation, rewards[place], terminated, truncated, info = outcome
            if terminated:
                continue
            is_cut[episode] = len(times) >= world.max_steps and not truncated
            is_truncated[episode] = truncated or is_cut[episode]
            going.append(place)
            observations.append(observation)
            infos.append(info)
        places = np.array(going, dtype=np.int64)
        running = running[places]
        if going:
            inputs = world.inputs(observations, actions[places], rewards[places])
    return times, is_cut
