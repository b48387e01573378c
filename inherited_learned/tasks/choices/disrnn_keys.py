"""Refuse, before any training, those keys of a DisRNN that its choice task cannot serve."""

import numpy as np

from inherited_learned.data.choices import SIGNAL
from inherited_learned.envs.choice_dataset import ChoiceDataset
from inherited_learned.errors import InputError
from inherited_learned.models.disrnn import DisRNNSettings
from inherited_learned.runs.config.settings import Settings

_FEWEST_INNER = 3  # participants or episodes, for a standard error


def require_fitting_keys(
    given: DisRNNSettings, params: Settings, task: ChoiceDataset, inner: np.ndarray | None
) -> None:
    """`inner` is the mask of the training episodes that give no gradient."""
    if given.subject_size:
        groups = task.train.groups
        if groups is None or len(np.unique(groups if inner is None else groups[~inner])) < 2:
            raise InputError(
                "architecture.subject_size needs two or more participants to train on. Use env=choices with a table "
                "that has them, or drop the key."
            )
        if params.get("pretrain.agents"):
            raise InputError(
                "architecture.subject_size does not go with pretrain.agents: the agents are all alike, so they would "
                "teach the network to ignore the embedding. Drop one of the two."
            )
    if SIGNAL in task.train.labels:
        values = task.train.labels[SIGNAL]
        if len(np.unique(values[~np.isnan(values)])) < 2:
            raise InputError("env.signal does not vary over the training trials. Name another column, or fewer folds.")
    elif given.signal_weight:
        raise InputError("architecture.signal_weight weighs a signal, and there is none. Set env.signal, or drop it.")
    if given.path_epochs and not given.penalty_path:
        raise InputError("architecture.path_epochs needs a path, such as 'architecture.penalty_path=[0.3,1,3]'.")
    if given.penalty_path and inner is not None:
        scored = task.train.episode_index[task.train.require_actions() >= 0]
        judges = np.unique(task.units[~task.held_out][np.intersect1d(np.flatnonzero(inner), scored)])
        if len(judges) < _FEWEST_INNER:
            raise InputError(
                f"architecture.penalty_path needs {_FEWEST_INNER} inner held-out participants or episodes, and has "
                f"{len(judges)}. Raise train.stopping_fraction, or set env.split_by=episode."
            )
