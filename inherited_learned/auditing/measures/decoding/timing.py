"""When in the episode a label is held, and when training changed that."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from inherited_learned.auditing.contrast import Estimate, side_of
from inherited_learned.auditing.measures.decoding.evidence import Comparison, Evidence
from inherited_learned.auditing.measures.decoding.scoring import Losses
from inherited_learned.auditing.measures.decoding.verdicts import CHANGES
from inherited_learned.auditing.report.records import Stretch
from inherited_learned.auditing.splits.split import Split


def evidence_by_time(
    overall: Evidence, chance: Losses, readings: Sequence[Losses], split: Split, tested: np.ndarray
) -> list[Evidence]:
    """For each bin of time with held-out steps. The tail is divided among the bins, so the bands hold all at once."""
    bins = np.unique(split.time[tested])
    if len(bins) == 1:
        return [replace(overall, allowance=None)]
    found = []
    for time in bins:
        cells = np.unique(split.cell[tested[split.time[tested] == time]])
        losses = np.column_stack([each.by_cell[cells] for each in readings]).astype(np.float64)
        found.append(Evidence(chance.by_cell[cells].astype(np.float64), losses, overall.tail / len(bins), overall.seed))
    return found


def gains_by_time(overall: Evidence, by_time: Sequence[Evidence], comparison: Comparison) -> tuple[Estimate, ...]:
    """The gain in each bin. With few rows, the interval is widened on the side of the network that loses more by it."""
    if len(by_time) == 1:
        return (overall.gain(comparison),)
    gains = []
    for evidence in by_time:
        # A probe loses the same share of its loss to few rows at every time at which the label is held.
        allowance = (1 - evidence.scores) * overall.added / (1 - overall.raw + overall.added).clip(min=1e-12)
        shift = float(allowance[comparison.trained].mean() - allowance[comparison.untrained].mean())
        gain = evidence.gain(comparison)
        gains.append(Estimate(gain.value, gain.low + min(shift, 0), gain.high + max(shift, 0)).clipped(-1, 1))
    return tuple(gains)


def stretches_of(gains: Sequence[Estimate], spans: Sequence[tuple[int, int]], smallest: float) -> tuple[Stretch, ...]:
    """Runs of bins whose gain is beyond the smallest effect. `spans` has each bin's first and last step."""

    changes = [CHANGES[side_of(gain, smallest)] for gain in gains]
    runs = ((word, list(indices)) for word, indices in groupby(range(len(gains)), changes.__getitem__))
    return tuple(
        Stretch(word, spans[run[0]][0], spans[run[-1]][1], float(np.mean([gains[index].value for index in run])))
        for word, run in runs
        if word in ("learned", "reduced")
    )
