"""Refuse, before training, episodes from which nothing could be learned or audited."""

import logging

import numpy as np

from inherited_learned.auditing.options import Options as AuditOptions
from inherited_learned.auditing.targets import targets_of
from inherited_learned.data.episodes import Episodes, varies
from inherited_learned.errors import InputError
from inherited_learned.runs.config.sections import LabelAnalysis

log = logging.getLogger(__name__)


def require_learnable(episodes: Episodes, held_out: np.ndarray) -> None:
    """The actions must count on both sides of the split, and must vary."""
    if episodes.actions is None:
        raise InputError(
            "The episodes have no actions to train on. Pass actions=, with -1 at steps that have none, or choose a "
            "loss that needs none with objective=."
        )
    actions, weights = episodes.actions, episodes.action_weights()
    counts = weights.reshape(episodes.steps, -1).any(axis=1)
    if not counts.any():
        raise InputError("No action counts: each is missing, or has the weight 0. Check actions= and weights=.")
    if not episodes.is_continuous and len(np.unique(actions[counts])) < 2:
        raise InputError(
            "The actions must be whole numbers, of which two or more occur. Recode them, or pass continuous=True."
        )
    if len(np.unique(held_out[episodes.episode_index[counts]])) < 2:
        raise InputError("One side of the split has no scored action. Use more episodes, or another env.split_seed.")
    if episodes.is_continuous:
        rows = held_out[episodes.episode_index]
        columns = (column[counted > 0] for column, counted in zip(actions[rows].T, weights[rows].T, strict=True))
        if not any(len(column) and np.ptp(column) for column in columns):
            raise InputError("The held-out actions never vary where they count. Check actions= and weights=.")


def require_auditable(episodes: Episodes, settings: LabelAnalysis) -> None:
    """A label that never varies is only left out of the audit."""
    asked = settings.kinds_in(episodes)
    varying = [name for name in asked if varies(episodes.labels[name])]
    if left_out := [name for name in asked if name not in varying]:
        log.warning("Note: there is no audit of a label that never varies: %s.", ", ".join(left_out))
    if varying:
        targets_of(episodes, AuditOptions(labels=varying, kinds=settings.kinds or {}))
