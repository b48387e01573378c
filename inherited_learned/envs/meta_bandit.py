"""A two-armed bandit whose arms are new in each episode (Wang et al., 2016), so that an agent must learn to learn."""

from typing import Annotated, Any

import gymnasium
import numpy as np

from inherited_learned.components.options import whole
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.scores import scored_by

_BEST_ARM = 2 / 3  # the mean of the larger of two uniform probabilities


class MetaBandit(gymnasium.Env):
    """Each arm pays 1 with a probability that is drawn uniformly for the episode. The observation is the time.

    `info` has those probabilities, and their posterior means given the episode so far: the Bayesian beliefs.
    """

    def __init__(self, trials: int) -> None:
        self.observation_space = gymnasium.spaces.Box(0, 1, (1,))
        self.action_space = gymnasium.spaces.Discrete(2)
        self._times = np.linspace(0, 1, trials + 1, dtype=np.float32)[:, None]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        """Each trial's luck is drawn now too, so that two agents with one seed differ only by their choices."""
        super().reset(seed=seed)
        self._chances = self.np_random.random(2).tolist()
        self._luck = self.np_random.random(len(self._times) - 1).tolist()
        self._wins, self._pulls, self._trial = [0.0, 0.0], [0, 0], 0
        return self._times[0].copy(), self._info()

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        """Pull an arm."""
        reward = float(self._luck[self._trial] < self._chances[action])
        self._wins[action] += reward
        self._pulls[action] += 1
        self._trial += 1
        return self._times[self._trial].copy(), reward, self._trial == len(self._luck), False, self._info()

    def _info(self) -> dict[str, float]:
        return {
            "p_left": self._chances[0],
            "p_right": self._chances[1],
            "belief_left": (self._wins[0] + 1) / (self._pulls[0] + 2),
            "belief_right": (self._wins[1] + 1) / (self._pulls[1] + 2),
        }


def expected_return(outputs: np.ndarray, episodes: Episodes) -> float:
    """An oracle's mean return, less the agent's regret. It has the mean of the return, with far less sampling error."""
    chances = np.stack([episodes.labels["p_left"], episodes.labels["p_right"]], axis=1).astype(np.float64)
    regrets = chances.max(axis=1) - chances[np.arange(episodes.steps), episodes.require_actions()]
    return float((_BEST_ARM - regrets).sum() / len(episodes))


@scored_by(expected_return)
def bandit(trials: Annotated[int, whole(2, 1000)] = 100) -> MetaBandit:
    """The environment `meta_bandit`."""
    return MetaBandit(trials)
