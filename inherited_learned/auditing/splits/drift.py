"""Pieces of one long recording. Two series that both drift match by chance, on held-out pieces too (Harris 2020).

That needs a label and states that both carry on from each piece to the next. The pieces are then joined into blocks
that outlast the label's memory. If too few such blocks fit in the recording, no split can make a fair test.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy import fft, stats
from scipy.spatial import KDTree

from inherited_learned.analysis.subspaces import affine, readable_components
from inherited_learned.auditing.contrast import FEWEST_UNITS
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.splits.split import Split
from inherited_learned.auditing.targets import Target
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.observations import is_flat

_FORGOTTEN = 0.05  # an autocorrelation, or the share of one direction's variance, that is too small to matter
_MEMORIES_A_BLOCK = 3
_LEVEL = 0.01  # of each test for carrying on
_LEVEL_ALONE = 0.001  # of the states' test, where no label has to pass one too
_MOST_CONDITIONS = 64
_KNOTS, _MOST_COLUMNS = 8, 16
_MATCHED_FEATURES, _MOST_MATCHED, _CLEAR_MATCHES = 16, 5000, 0.6


def recorded_order(episodes: Episodes, states: np.ndarray) -> np.ndarray:
    """The episodes in their given order; or, if they are shuffled pieces that plainly fit end to start, in that one."""
    count = len(episodes)
    evidence = [states, episodes.observations] if is_flat(episodes.observations) else [states]
    for rows in evidence if FEWEST_UNITS <= count <= _MOST_MATCHED else ():
        sketch = np.random.default_rng(0).standard_normal((rows.shape[1], _MATCHED_FEATURES))
        starts, ends = rows[episodes.offsets[:-1]] @ sketch, rows[episodes.offsets[1:] - 1] @ sketch
        distances, nearest = KDTree(starts).query(ends, k=2)
        clear = (2 * distances[:, 0] < distances[:, 1]) & (nearest[:, 0] != np.arange(count))
        if len(set(nearest[clear, 0])) >= _CLEAR_MATCHES * count and rows.shape[1] > 1:
            return _chained({int(piece): int(nearest[piece, 0]) for piece in np.flatnonzero(clear)}, count)
    return np.arange(count)


def split_for_label(
    target: Target,
    split: Split,
    episodes: Episodes,
    order: np.ndarray,
    networks: Callable[[], Iterable[np.ndarray]],
    labels: Sequence[Target],
    options: Options,
) -> Split:
    """The split that suits a label: in blocks, or with a doubt, if it drifts and so do the states of any network."""
    steps, edges, apart = _pieces(split, episodes, order, target.scored)
    values = _deviations(_columns(target, steps), split.time[steps])
    if not _carries_on(values, edges, apart):
        return split
    memory = _memory(values)
    if _mean_run(split.unit[steps]) >= _MEMORIES_A_BLOCK * memory:
        return split
    if not any(_carries_on(_unexplained(states[steps], target, labels, steps), edges, apart) for states in networks()):
        return split
    found = f"both this label and the states drift across them: the label stays alike for about {memory:,} steps"
    harm = "the two can match by chance and the scores may mean nothing"
    return _in_blocks(split, steps, memory, found, harm, options)


def split_for_states(
    split: Split,
    episodes: Episodes,
    order: np.ndarray,
    networks: Iterable[np.ndarray],
    mask: np.ndarray,
    options: Options,
) -> Split:
    """The same, for a measure that may read anything in the states. What follows a class does not count as drift."""
    steps, edges, apart = _pieces(split, episodes, order, mask)
    known, memory = _every_label(episodes, steps), 0
    for states in networks:
        sketch = states[steps] @ np.random.default_rng(0).standard_normal((states.shape[1], _MOST_COLUMNS))
        values = _deviations(sketch, split.time[steps])
        values -= known @ np.linalg.lstsq(known, values, rcond=1e-8)[0]
        if _carries_on(values, edges, apart, _LEVEL_ALONE):
            memory = max(memory, _memory(values))
    if _mean_run(split.unit[steps]) >= _MEMORIES_A_BLOCK * memory:
        return split
    found = f"the states drift across them, and stay alike for about {memory:,} steps"
    harm = "they are not separate samples, and an interval means nothing"
    return _in_blocks(split, steps, memory, found, harm, options)


def _pieces(
    split: Split, episodes: Episodes, order: np.ndarray, scored: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The scored steps in their recorded order, the episodes' edges among them, and which joins part two units."""
    steps = episodes.rows_of(order)
    steps = steps[scored[steps]]
    edges = np.flatnonzero(np.diff(episodes.episode_index[steps], prepend=-1, append=-1))
    return steps, edges, split.unit[steps[edges[1:-1] - 1]] != split.unit[steps[edges[1:-1]]]


def _in_blocks(split: Split, steps: np.ndarray, memory: int, found: str, harm: str, options: Options) -> Split:
    block = _MEMORIES_A_BLOCK * memory
    found = f"the {split.name}s continue each other, as pieces of one recording do, and {found}"
    blocks = split.merged(_blocks(split, steps, block), "block", options)
    parted = (blocks.unit * 2 + (blocks.fold == 0))[steps]  # a given held-out part can cut through blocks
    if len(np.unique(blocks.unit[steps])) >= FEWEST_UNITS and _mean_run(parted) >= block / 2:
        return blocks.doubted("", f"Held out and resampled in blocks of about {block:,} steps, because {found}.")
    return split.doubted(
        f"{found}, so {harm}. Give {FEWEST_UNITS} or more "
        f"separate recordings, each as one group, or one of over {FEWEST_UNITS * block:,} steps, and hold out long "
        "stretches. Shuffling pieces of a recording only hides this, but separate trials that were merely sorted "
        "may be shuffled"
    )


def _every_label(episodes: Episodes, steps: np.ndarray) -> np.ndarray:
    """(steps, columns): a constant, and each label that has few values one-hot, since trials may be sorted by one."""
    columns = [np.ones((len(steps), 1))]
    for values in episodes.labels.values():
        if values[0].size == 1:
            kinds, codes = np.unique(values[steps].ravel(), return_inverse=True)
            if len(kinds) <= min(_MOST_CONDITIONS, len(episodes) / 2):
                columns.append(np.eye(len(kinds))[codes])
    return np.hstack(columns)


def _chained(following: dict[int, int], count: int) -> np.ndarray:
    order: dict[int, None] = {}
    for first in [*sorted(set(range(count)) - set(following.values())), *range(count)]:
        piece: int | None = first
        while piece is not None and piece not in order:
            order[piece] = None
            piece = following.get(piece)
    return np.array(list(order))


def _columns(target: Target, steps: np.ndarray) -> np.ndarray:
    if not target.classes:
        return target.values[steps, :_MOST_COLUMNS]
    commonest = np.argsort(-np.bincount(target.values[steps]))[:_MOST_COLUMNS]
    return (target.values[steps, None] == commonest).astype(np.float64)


def _deviations(values: np.ndarray, time: np.ndarray) -> np.ndarray:
    """(steps, columns): the values less their mean at that time in the episode, as a share of their whole spread."""
    means = np.column_stack([np.bincount(time, column) / np.bincount(time).clip(min=1) for column in values.T])
    return (values - means[time]) / (np.sqrt(values.var(axis=0).sum()) or 1)


def _carries_on(values: np.ndarray, edges: np.ndarray, apart: np.ndarray, level: float = _LEVEL) -> bool:
    """Whether a piece begins more like the one before it ended than like any other.

    Ends are one step long, or longer, to average out noise: a sixteenth of the piece, or half of it.
    `edges` bounds the pieces in `values`, and `apart` picks the joins between them that count.
    """
    if apart.sum() < FEWEST_UNITS - 1:
        return False
    starts, stops = edges[:-1], edges[1:]
    totals = np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0, dtype=np.float64)])
    for width in (np.ones_like(starts), (stops - starts + 15) // 16, (stops - starts + 1) // 2):
        before = ((totals[stops] - totals[stops - width]) / width[:, None])[:-1][apart]
        after = ((totals[starts + width] - totals[starts]) / width[:, None])[1:][apart]
        before, after = before - before.mean(axis=0), after - after.mean(axis=0)
        joins, product = len(before), float((before * after).sum())
        if product > _FORGOTTEN * joins:
            # Under random pairing the product has mean 0 and this variance. For one column, this is Pearson's test.
            variance = float(((before.T @ before) * (after.T @ after)).sum()) / (joins - 1)
            unexplained = max(1 - product**2 / float((before**2).sum() * (after**2).sum()), 1e-12)
            if stats.t.sf(product / np.sqrt(variance * unexplained), joins - 2) < level:
                return True
    return False


def _memory(values: np.ndarray) -> int:
    """The first lag, in steps, at which the autocorrelation is too small to matter."""
    size = fft.next_fast_len(2 * len(values), real=True)
    products = fft.irfft((np.abs(fft.rfft(values, size, axis=0)) ** 2).sum(axis=1), size)[: len(values)]
    return max(int(np.argmax(products < _FORGOTTEN * len(values))), 1)


def _unexplained(states: np.ndarray, target: Target, labels: Sequence[Target], steps: np.ndarray) -> np.ndarray:
    """Whitened states, less what follows the label. Sorted episodes are alike in their labels, but not in the rest."""
    space = readable_components(states)
    white = affine(states, space.mean, space.axes / np.sqrt(space.variances))
    known = [np.ones((len(steps), 1)), *(each.columns(steps) for each in labels if each.classes)]
    for column in () if target.classes else target.values[steps, :_MOST_COLUMNS].T:
        knots = np.unique(np.quantile(column, np.linspace(0, 1, _KNOTS)))
        known.append(np.column_stack([np.interp(column, knots, peak) for peak in np.eye(len(knots))]))
    basis = np.hstack(known, dtype=np.float32)
    return white - basis @ np.linalg.lstsq(basis, white, rcond=1e-5)[0]


def _mean_run(names: np.ndarray) -> float:
    return len(names) / (1 + np.count_nonzero(np.diff(names)))


def _blocks(split: Split, steps: np.ndarray, length: int) -> np.ndarray:
    """Each unit's block: whole units are taken in the order of `steps` until they hold about `length`."""
    units, first, sizes = np.unique(split.unit[steps], return_index=True, return_counts=True)
    order, owner = np.argsort(first), np.zeros(split.units, dtype=int)
    middles = np.cumsum(sizes[order]) - sizes[order] / 2
    owner[units[order]] = middles * max(len(steps) // length, 1) // len(steps)
    return owner
