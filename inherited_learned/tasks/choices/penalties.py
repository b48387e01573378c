"""The rule that chooses a penalty. It sees held-out likelihoods alone, and never a count of latents."""

from typing import NamedTuple

import numpy as np
import scipy  # which loads `stats` on first use

from inherited_learned.data.episodes import Episodes


class Selection(NamedTuple):
    """Of one penalty among several."""

    chosen: int
    shortfall: np.ndarray  # (penalties,): the best one's mean log-likelihood less this one's, in nats a trial
    se: np.ndarray  # (penalties,): of that paired difference


def log_likelihood_by_unit(probabilities: np.ndarray, episodes: Episodes, units: np.ndarray) -> np.ndarray:
    """The mean over each unit's scored trials, in nats. `units` names the participant, or the like, of each episode."""
    choice = episodes.require_actions()
    scored = np.flatnonzero(choice >= 0)
    owners = np.unique(units[episodes.episode_index[scored]], return_inverse=True)[1]
    return np.bincount(owners, np.log(probabilities[scored, choice[scored]])) / np.bincount(owners)


def one_standard_error(scores: np.ndarray) -> Selection:
    """The largest penalty that falls short of the best by no more than the standard error of their difference.

    `scores` is `(penalties, units)`, with the penalties rising.
    """
    differences = scores[scores.mean(axis=1).argmax()] - scores
    shortfall, se = differences.mean(axis=1), scipy.stats.sem(differences, axis=1)
    return Selection(int(np.flatnonzero(shortfall <= se)[-1]), shortfall, se)
