"""Pieces of one long recording. Two series that both drift match by chance, on held-out pieces too (Harris 2020).

That needs a label and states that both carry on from each piece to the next. The pieces are then joined into blocks
that outlast the label's memory. If too few such blocks fit in the recording, no split can make a fair test.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy import fft, stats
from scipy.spatial import KDTree

from inherited_learned.analysis.subspaces import affine, readable_components
from inherited_learned.auditing.evidence import FEWEST_UNITS
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.splits import Split
from inherited_learned.auditing.targets import Target
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.observations import is_flat

_FORGOTTEN = 0.05  # an autocorrelation, or the share of one direction's variance, that is too small to matter
_MEMORIES_A_BLOCK = 3
_LEVEL = 0.01  # of each test for carrying on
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


def guard_against_drift(
    target: Target,
    split: Split,
    episodes: Episodes,
    order: np.ndarray,
    networks: Callable[[], Iterable[np.ndarray]],
    labels: Sequence[Target],
    options: Options,
) -> tuple[Target, Split]:
    """The label and the split that suits it, with a note or a doubt added if it drifts. `networks` yields states."""
    steps = episodes.rows_of(order)
    steps = steps[target.scored[steps]]
    edges = np.flatnonzero(np.diff(episodes.episode_index[steps], prepend=-1, append=-1))
    apart = split.unit[steps[edges[1:-1] - 1]] != split.unit[steps[edges[1:-1]]]
    values = _deviations(target, steps, split.time[steps])
    if apart.sum() < FEWEST_UNITS - 1 or not _carries_on(values, edges, apart):
        return target, split
    block = _MEMORIES_A_BLOCK * _memory(values)
    if _mean_run(split.unit[steps]) >= block:
        return target, split
    if not any(_carries_on(_unexplained(states[steps], target, labels, steps), edges, apart) for states in networks()):
        return target, split
    found = (
        f"the {split.name}s continue each other, as pieces of one recording do, and both this label and the states "
        f"drift across them: the label stays alike for about {block // _MEMORIES_A_BLOCK:,} steps"
    )
    blocks = split.merged(_blocks(split, steps, block), "block", options)
    parted = (blocks.unit * 2 + (blocks.fold == 0))[steps]  # a given held-out part can cut through blocks
    if len(np.unique(blocks.unit[steps])) >= FEWEST_UNITS and _mean_run(parted) >= block / 2:
        note = f"Held out and resampled in blocks of about {block:,} steps, because {found}."
        return replace(target, notes=(*target.notes, note)), blocks
    doubt = (
        f"{found}, so the two can match by chance and the scores may mean nothing. Give {FEWEST_UNITS} or more "
        f"separate recordings, each as one group, or one of over {FEWEST_UNITS * block:,} steps, and hold out long "
        "stretches. Shuffling pieces of a recording only hides this, but separate trials that were merely sorted "
        "may be shuffled"
    )
    return replace(target, doubt=target.doubt or doubt), split


def _chained(following: dict[int, int], count: int) -> np.ndarray:
    order: dict[int, None] = {}
    for first in [*sorted(set(range(count)) - set(following.values())), *range(count)]:
        piece: int | None = first
        while piece is not None and piece not in order:
            order[piece] = None
            piece = following.get(piece)
    return np.array(list(order))


def _deviations(target: Target, steps: np.ndarray, time: np.ndarray) -> np.ndarray:
    """(steps, columns): the label less its mean at that time in the episode, as a share of its whole spread."""
    if target.classes:
        commonest = np.argsort(-np.bincount(target.values[steps]))[:_MOST_COLUMNS]
        values = (target.values[steps, None] == commonest).astype(np.float64)
    else:
        values = target.values[steps, :_MOST_COLUMNS]
    means = np.column_stack([np.bincount(time, column) / np.bincount(time).clip(min=1) for column in values.T])
    return (values - means[time]) / (np.sqrt(values.var(axis=0).sum()) or 1)


def _carries_on(values: np.ndarray, edges: np.ndarray, apart: np.ndarray) -> bool:
    """Whether a piece begins more like the one before it ended than like any other.

    Ends are one step long, or longer, to average out noise: a sixteenth of the piece, or half of it.
    `edges` bounds the pieces in `values`, and `apart` picks the joins between them that count.
    """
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
            if stats.t.sf(product / np.sqrt(variance * unexplained), joins - 2) < _LEVEL:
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
