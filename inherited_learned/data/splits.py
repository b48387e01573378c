"""Held-out sets. Neighbouring steps are alike, so whole episodes or groups are held out, never single steps."""

import numpy as np

from inherited_learned.errors import InputError, suggest


def hold_out_fraction(count: int, fraction: float, seed: int) -> np.ndarray:
    """(count,) mask of a random `fraction` of the episodes, rounded down, with at least one on each side."""
    if count < 2:
        raise InputError(f"Holding episodes out needs at least 2 of them, and there are {count}: use more data.")
    held = min(max(int(count * fraction + 1e-9), 1), count - 1)
    mask = np.zeros(count, dtype=bool)
    mask[np.random.default_rng(seed).permutation(count)[:held]] = True
    return mask


def hold_out_fold(groups: np.ndarray, folds: int, fold: int, seed: int) -> np.ndarray:
    """Mask of the episodes of one fold's groups. The folds depend on the groups' names, and not on their order."""
    names = np.unique(groups)
    if len(names) < folds:
        fix = "Lower env.folds" if len(names) > 1 else "Name the column that tells them apart in env.participant"
        fix += ", or hold out the episodes in env.episode with env.split_by=episode."
        raise InputError(f"{folds} folds need as many participants, and the data has {len(names)}. {fix}")
    return np.isin(groups, np.random.default_rng(seed).permutation(names)[fold::folds])


def hold_out_episodes(groups: np.ndarray, folds: int, fold: int, seed: int) -> np.ndarray:
    """Mask of one fold's episodes. Each group's are shuffled and dealt out in turn, so the folds share them evenly."""
    if len(groups) < folds:
        raise InputError(
            f"{folds} folds need as many episodes, and the data has {len(groups)}. Lower env.folds, or name the column "
            "that tells the episodes apart in env.episode."
        )
    rng = np.random.default_rng(seed)
    names = rng.permutation(np.unique(groups))
    dealt = np.concatenate([rng.permutation(np.flatnonzero(groups == name)) for name in names])
    return np.isin(np.arange(len(groups)), dealt[fold::folds])


def hold_out_group(groups: np.ndarray, name: str) -> np.ndarray:
    """Mask of the episodes of one mouse or participant."""
    mask = groups == name
    if not mask.any():
        raise InputError(f"There is no {name!r} to hold out in this data. {suggest(name, set(groups.tolist()))}")
    if mask.all():
        raise InputError(f"Holding out {name!r} leaves nothing to train on: use data with more than one group.")
    return mask
