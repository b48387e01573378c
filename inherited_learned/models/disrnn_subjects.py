"""The embedding with which a multi-subject DisRNN runs for each participant.

One whom it was trained on has a learned embedding. Anyone else is taken to be like one of those, with equal odds at
first. Bayes' rule updates the odds after each choice, and a trial is predicted with the mean embedding under the odds
from before it. So every trial can be scored, and none informs its own prediction.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import softmax

from inherited_learned.data.episodes import Episodes
from inherited_learned.models.batch import Batcher
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.model import Model
from inherited_learned.models.replay import replay

MOST_CANDIDATES = 128  # training participants whom a new one is compared with; each costs a replay


class Embedded(NamedTuple):
    """The embeddings of some episodes' participants."""

    by_trial: np.ndarray  # (trials, size) float32: from earlier trials alone, where it is inferred
    by_episode: np.ndarray  # (episodes, size): its participant's, after all their trials


def owners_of(model: DisRNN, episodes: Episodes) -> np.ndarray:
    """(episodes,): the number of each one's learned embedding, or -1 if its participant has none."""
    if model.subjects is None or episodes.groups is None:
        return np.full(len(episodes), -1)
    numbers = {name: k for k, name in enumerate(model.subjects.names)}
    return np.array([numbers.get(name, -1) for name in episodes.groups.tolist()])


def with_embeddings(model: Model, episodes: Episodes) -> Episodes:
    """The episodes as this network reads them. They are the same ones unless it has embeddings."""
    if not (isinstance(model, DisRNN) and model.subject_size):
        return episodes
    observations = np.column_stack([episodes.observations, embeddings_of(model, episodes).by_trial])
    names = (*(episodes.feature_names or ()), *(f"embedding {k + 1}" for k in range(model.subject_size)))
    return replace(episodes, observations=observations, feature_names=names)


def embeddings_of(model: DisRNN, episodes: Episodes) -> Embedded:
    """Learned or inferred. A participant's episodes are taken to have happened in their order here."""
    assert model.subjects is not None
    learned, owners = model.subjects.vectors.detach().cpu().numpy(), owners_of(model, episodes)
    by_episode = learned[owners]
    by_trial = by_episode[episodes.episode_index]
    if not len(unknown := np.flatnonzero(owners < 0)):
        return Embedded(by_trial, by_episode)
    candidates = learned[np.random.default_rng(0).permutation(len(learned))[:MOST_CANDIDATES]]
    new, rows = episodes.select(unknown), episodes.rows_of(unknown)
    evidence, groups = _log_likelihoods(model, new, candidates), np.asarray(new.groups)
    for name in np.unique(groups):
        theirs = np.flatnonzero(groups == name)
        own = new.rows_of(theirs)
        so_far = np.pad(evidence[own].cumsum(axis=0, dtype=np.float64), ((1, 0), (0, 0)))
        means = softmax(so_far, axis=1) @ candidates
        by_trial[rows[own]], by_episode[unknown[theirs]] = means[:-1], means[-1]
    return Embedded(by_trial, by_episode)


def _log_likelihoods(model: DisRNN, episodes: Episodes, candidates: np.ndarray) -> np.ndarray:
    """(trials, candidates): of each choice under each embedding, and 0 on a missed trial."""
    batcher, choice = Batcher.of(episodes, model.device), episodes.require_actions()
    found, scored = np.zeros((episodes.steps, len(candidates)), dtype=np.float32), np.flatnonzero(choice >= 0)
    for k, vector in enumerate(torch.from_numpy(candidates).to(model.device)):
        table = torch.cat([batcher.table, vector.expand(len(batcher.table), -1)], dim=1)
        probabilities = replay(model, replace(batcher, table=table)).probabilities
        found[scored, k] = np.log(probabilities[scored, choice[scored]].clip(np.finfo(float).tiny))
    return found
