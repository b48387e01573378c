"""The two simulated choice tasks: a drifting bandit, and reversals of four stimuli at once."""

from typing import Annotated

import numpy as np

from inherited_learned.components.options import EpisodeCount, Probability, Seed, Simulated, whole
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.agents import Agent
from inherited_learned.envs.choice_coding import Coding
from inherited_learned.envs.choice_dataset import ChoiceData, payoffs_of, require_size, trials_of, with_choices

SESSIONS, STIMULI = 4, 4
BLOCK_LENGTHS = (12, 12, 16, 16, 16, 16, 20, 20)  # shuffled in each session
REVERSAL_TRIALS = SESSIONS * sum(BLOCK_LENGTHS)


def bandit_trials(
    data: Simulated,
    episodes: EpisodeCount,
    trials: Annotated[int, whole(2, 10_000)],
    drift: Probability,
    data_seed: Seed,
) -> ChoiceData:
    """The environment `bandit`."""
    require_size(episodes * trials, 1, "Lower env.episodes.")
    rng = np.random.default_rng(data_seed)
    return ChoiceData(*bandit(episodes, trials, drift, rng), data, rng)


def reversal_trials(data: Simulated, episodes: EpisodeCount, data_seed: Seed) -> ChoiceData:
    """The environment `reversal`."""
    require_size(episodes * REVERSAL_TRIALS, 1, "Lower env.episodes.")
    rng = np.random.default_rng(data_seed)
    return ChoiceData(*reversal(episodes, rng), data, rng)


def bandit(episodes: int, trials: int, drift: float, rng: np.random.Generator) -> tuple[Episodes, Coding]:
    """Each of two arms pays with a probability that starts anywhere, and takes a Gaussian step after each trial."""
    rates = np.empty((episodes, trials, 2))
    rates[:, 0] = rng.random((episodes, 2))
    for t in range(1, trials):
        rates[:, t] = np.clip(rates[:, t - 1] + drift * rng.standard_normal((episodes, 2)), 0, 1)
    payoffs = (rng.random(rates.shape) < rates).reshape(-1, 2)
    return _unplayed(episodes, trials, payoffs=payoffs), Coding(("0", "1"))


def reversal(episodes: int, rng: np.random.Generator) -> tuple[Episodes, Coding]:
    """A block is shuffled passes through a session's stimuli. The right response is the stimulus's pair XOR context."""
    sessions, length = episodes * SESSIONS, sum(BLOCK_LENGTHS)
    lengths = rng.permuted(np.tile(BLOCK_LENGTHS, (sessions, 1)), axis=1)
    contexts = (rng.integers(2, size=(sessions, 1)) + np.arange(len(BLOCK_LENGTHS))) % 2
    context = np.repeat(contexts.ravel(), lengths.ravel())
    stimulus = rng.permuted(np.tile(np.arange(STIMULI), (sessions * length // STIMULI, 1)), axis=1).ravel()
    session, correct = np.tile(np.repeat(np.arange(SESSIONS), length), episodes), stimulus % 2 ^ context
    schedule = _unplayed(
        episodes,
        REVERSAL_TRIALS,
        session=session,
        stimulus=stimulus,
        shown=STIMULI * session + stimulus,
        context=context,
        pair=stimulus % 2,
        correct=correct,
        payoffs=correct[:, None] == np.arange(2),
    )
    names = tuple(f"{session + 1}{letter}" for session in range(SESSIONS) for letter in "ABCD")
    return schedule, Coding(("0", "1"), names)


def simulate(
    agent: Agent, schedules: Episodes, coding: Coding, rng: np.random.Generator, **parameters: float
) -> Episodes:
    """The schedules with the agent's choices on them."""
    played = agent.play(trials_of(schedules), payoffs_of(schedules), rng, **parameters)
    return with_choices(schedules, played.choice, played.reward, coding)


def _unplayed(episodes: int, trials: int, **given: np.ndarray) -> Episodes:
    zeros = np.zeros(episodes * trials, dtype=np.int64)
    labels = dict.fromkeys(("session", "stimulus", "shown", "reward"), zeros) | given
    small = {name: values.astype(np.int8) for name, values in labels.items()}
    return Episodes(np.empty((len(zeros), 0), dtype=np.float32), trials * np.arange(episodes + 1), zeros, small)
