"""Episodes given more than once. With a copy on each side of a split, a probe is tested on what it has seen."""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from inherited_learned.auditing.options import Options
from inherited_learned.auditing.splits.split import Split
from inherited_learned.auditing.targets import Target
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.observations import varies

_A_CONDITION = 5  # copies of an episode with few kinds of step, from which it is taken for one condition of a task
_BY_CHANCE = 1e-3  # copies to be expected, from which they are taken for coincidence
_MOST_LEAKED = 0.1  # of the held-out steps, and of all the episodes
_LISTED = 3


def keep_copies_together(
    split: Split, episodes: Episodes, targets: Sequence[Target], states: np.ndarray, options: Options
) -> Split:
    """The split with each episode's copies in one unit, and with a note on them or a doubt.

    Copies have the same labels, and the same inputs or states. Those that a task with few kinds of trial makes by
    itself are fresh draws like any other, and stay apart.
    """
    labels = [target.values for target in targets]
    unit = split.unit[episodes.offsets[:-1]]
    inputs = _digests(episodes.observations, episodes)
    copies = _unlikely_copies(episodes.observations, labels, episodes)
    # States remember, so no two episodes share their last ones. Where inputs explain a copy, they alone judge it.
    informative = varies(episodes.observations)
    for each in _unlikely_copies(states, labels, episodes):
        if not informative or len({inputs[episode] for episode in each}) > 1:
            copies.append(each)
    pairs = sorted({(each[0], other) for each in copies for other in each[1:] if unit[each[0]] != unit[other]})
    if not pairs:
        return split
    first, second = np.transpose(pairs)
    links = coo_array((np.ones(len(pairs)), (unit[first], unit[second])), shape=(split.units, split.units))
    merged = split.merged(connected_components(links, directed=False)[1], split.name, options)
    named = ", ".join(f"{copy} copies {original}" for original, copy in pairs[:_LISTED])
    found = f"{len(set(second)):,} episodes repeat an earlier one exactly (episode {named})"
    if not all(merged.folds(target.scored) for target in targets):
        return split.doubted(f"{found}, which leaves too few to hold out. Give more episodes that differ")
    leaked = np.isin(merged.unit[merged.fold == 0], merged.unit[merged.fold != 0]).mean()
    if min(leaked, len(set(second)) / len(episodes)) > _MOST_LEAKED:
        return merged.doubted(f"{found}, and held_out puts copies on both sides. Give each episode once")
    if leaked:
        return merged.doubted("", f"{found}, so {leaked:.1%} of the held-out steps were seen in training.")
    return merged.doubted("", f"{found}. Each is held out together with its copies, and they count as one.")


def few_conditions(episodes: Episodes, states: np.ndarray) -> str:
    """A note if the task has so few kinds of episode that a probe can learn each by heart; or nothing."""
    distinct = len(set(_digests(states, episodes)))
    if distinct > min(states.shape[1], len(episodes) / 2):
        return ""
    return (
        f"Only {distinct} of the episodes differ. With no noise in the task or the network, a probe can tell so few "
        "apart by the faintest trace and decode any label of them, trained or not. The comparison under read-out noise "
        "says more here."
    )


def _unlikely_copies(rows: np.ndarray, labels: Sequence[np.ndarray], episodes: Episodes) -> list[list[int]]:
    """Sets of episodes that are alike in `rows` and in the labels, where that cannot be put down to the task."""
    same_rows = _alike(_digests(rows, episodes))
    repeated = [each for each in same_rows if len(each) > 1]
    if not repeated:
        return []
    kinds = np.unique([hash(row.tobytes()) for row in rows], return_inverse=True)[1]
    before = np.where(episodes.clock > 0, np.roll(kinds, 1) + 1, 0)
    moves = np.unique(before * len(rows) + kinds, return_inverse=True)[1]
    distinct = episodes.rows_of(np.array([each[0] for each in same_rows]))
    taken, offered = np.bincount(moves[distinct]), np.bincount(before[distinct])
    few_kinds = len(np.unique(kinds[distinct])) < len(distinct) or episodes.lengths.max() == 1
    found = []
    for each in repeated:
        # Its probability under a Markov chain that is counted from all the other steps of distinct episodes.
        steps = episodes.rows_of(np.array(each[:1]))
        chance = np.prod((taken[moves[steps]] - 1) / (offered[before[steps]] - 1).clip(min=1))
        if chance * len(episodes) < _BY_CHANCE and not (few_kinds and len(each) >= _A_CONDITION):
            copies = (episodes.rows_of(np.array([episode])) for episode in each)
            by_label = _alike([b"".join(values[copy].tobytes() for values in labels) for copy in copies])
            found += [[each[index] for index in same] for same in by_label]
    return found


def _digests(rows: np.ndarray, episodes: Episodes) -> list[bytes]:
    return [sha256(part.tobytes()).digest() for part in np.split(rows, episodes.offsets[1:-1])]


def _alike(keys: Sequence[bytes]) -> list[list[int]]:
    places = defaultdict(list)
    for index, key in enumerate(keys):
        places[key].append(index)
    return list(places.values())
