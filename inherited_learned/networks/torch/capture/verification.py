"""Check that the states are each episode's own, by comparing real batches with a few episodes run alone."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import torch
from torch import nn
from torch.nn.parameter import is_lazy

from inherited_learned.errors import InputError, describe
from inherited_learned.networks.torch.capture.batches import Batching, batches, padded
from inherited_learned.networks.torch.capture.replayer import Replayer, run_layers
from inherited_learned.networks.torch.copying import copy_of

_ALONE = (
    "Each episode is run alone, which is slow, since in a batch it does not get the states or outputs that it has "
    "alone. That happens in a model that sorts its batch."
)
_EPISODES_ALONE = 3  # of each batch that is checked
_COLUMNS = 512  # the most that are compared, of a layer or of the outputs
_ROUNDING = 1e-5  # of the values' root mean square
_JITTER = 1e-6  # of each weight: a little more than float32's rounding, which a chaotic network amplifies alike
_DRAWS = 3  # of the model's noise
_TIMES_NOISE = 2


def verified(replayers: Sequence[Replayer], model: nn.Module) -> list[Replayer]:
    """Each with the fastest batching, up to its own, in which episodes get the states and outputs that they have alone.

    The layers share the runs. At most two batches are checked, and an episode that fills a batch is never run.
    """
    found = {}
    for hoped in {each.batching for each in replayers}:
        found[hoped] = _fastest([each for each in replayers if each.batching is hoped], model)
    return [
        replace(each, batching=found[each.batching][0], notes=(*each.notes, *found[each.batching][1]))
        for each in replayers
    ]


def _fastest(replayers: Sequence[Replayer], model: nn.Module) -> tuple[Batching, list[str]]:
    """The batching, and any note for the report. What these episodes cannot put to the test is not used."""
    lead, check, failed = replayers[0], _Check(replayers, model), False
    lengths = lead.episodes.lengths
    for batching in (Batching.PADDED, Batching.EQUAL):
        shared = [batch for batch in batches(lengths, batching, lead.steps_at_once) if len(batch) > 1]
        if batching > lead.batching or not shared:
            continue
        longest, fullest = shared[0], max(shared, key=len)
        if batching is Batching.PADDED and lengths[longest[0]] == lengths.min():
            continue
        if batching is Batching.PADDED and lengths[longest[-1]] > lengths.min():
            longest = np.append(longest[:-1], lengths.argmin())  # the most padding that any selection can get
        if check.passes(fullest, every_row=True) and (longest is fullest or check.passes(longest, every_row=False)):
            return batching, []
        failed = batching is Batching.EQUAL
    return Batching.ALONE, [_ALONE] if failed else []


@dataclass(frozen=True, eq=False)
class _Check:
    """The runs of some layers. Each gives a list with an array for each layer, and one for any outputs."""

    replayers: Sequence[Replayer]
    model: nn.Module

    def passes(self, batch: np.ndarray, *, every_row: bool) -> bool:
        """Whether a few episodes of the batch get what they get alone; with `every_row`, also that none has moved."""
        inputs, rows = padded(self.replayers[0].episodes, batch)
        # The first is the longest. It has no padding, and cannot change places without another.
        places = np.unique(np.linspace(1, len(batch) - 1, _EPISODES_ALONE).astype(int))
        time, running = rows.shape[1], rows[places] >= 0

        def picked(parts: list[np.ndarray]) -> list[np.ndarray]:
            return [part[places][running] for part in parts]

        try:
            together = self._run(self.model, inputs, batch, 0)
        except Exception:  # a slower way may work, and the replay reports what none can mend
            return False
        alone = self._alone(self.model, batch[places], time, 0)
        exact = all(map(_same, picked(together), alone))
        unseen = every_row and len(places) < len(batch) - 1
        if (unseen or not exact) and not self._rows_stay(inputs, rows, batch, together):
            return False
        if exact:
            return True
        draws = [self._alone(_jittered(self.model, draw), batch[places], time, draw) for draw in range(1, _DRAWS + 1)]
        by_part = list(zip(alone, *draws, strict=True))
        for draw in range(_DRAWS):  # a fault shows in every draw, and a rare turn of the noise does not
            together = self._run(self.model, inputs, batch, draw) if draw else together
            if all(map(_within_noise, picked(together), by_part)):
                return True
        return False

    def _rows_stay(self, inputs: np.ndarray, rows: np.ndarray, batch: np.ndarray, before: list[np.ndarray]) -> bool:
        """Whether half of the rows are unchanged when the others get new inputs. The noise is the same in both runs."""
        pairs = np.arange(len(batch)) // 2
        changed = np.arange(len(batch)) % 2 == np.random.default_rng(0).integers(2, size=len(batch))[pairs]
        changed[:2] = False, True
        replaced, kept = changed[:, None] & (rows >= 0), ~changed[:, None] & (rows >= 0)
        others = inputs.copy()
        others[replaced] = inputs[0, replaced.nonzero()[1]]
        after = self._run(self.model, others, batch, 0)
        return all(_same(ours[kept], theirs[kept]) for ours, theirs in zip(before, after, strict=True))

    def _alone(self, model: nn.Module, chosen: np.ndarray, time: int, draw: int) -> list[np.ndarray]:
        """`(steps, columns)` arrays, for the chosen episodes in turn."""
        each = [self._one(model, episode, time, draw * len(chosen) + at) for at, episode in enumerate(chosen)]
        return [np.concatenate(parts) for parts in zip(*each, strict=True)]

    def _one(self, model: nn.Module, episode: int, time: int, draw: int) -> list[np.ndarray]:
        """A model that takes no batch of one gets two copies, and one that takes only `time` steps gets padding."""
        own = padded(self.replayers[0].episodes, np.array([episode]))[0]
        steps = own.shape[1]
        for inputs in (own, own.repeat(2, axis=0)):
            with suppress(Exception):
                return [part[0] for part in self._run(model, inputs, np.full(len(inputs), episode), draw)]
        inputs = np.zeros((2, time, *own.shape[2:]), own.dtype)
        inputs[:, :steps] = own
        try:
            return [part[0, :steps] for part in self._run(model, inputs, np.full(2, episode), draw)]
        except Exception as error:
            raise InputError(
                f"The model failed on episode {episode} alone: {describe(error)}. It must take a batch of any size."
            ) from error

    def _run(self, model: nn.Module, inputs: np.ndarray, which: np.ndarray, draw: int) -> list[np.ndarray]:
        """`(batch, time, columns)` arrays."""
        outputs = next((each.outputs_layout for each in self.replayers if each.outputs_layout), None)
        parts = run_layers(self.replayers, model, inputs, which, draw, outputs=outputs)
        return [np.ascontiguousarray(part[..., :: 1 + (part.shape[2] - 1) // _COLUMNS]) for part in parts]


def _jittered(model: nn.Module, draw: int) -> nn.Module:
    """A copy whose weights differ by about their rounding."""
    copy, generator = copy_of(model), torch.Generator().manual_seed(draw)
    for weight in copy.parameters():
        if not is_lazy(weight) and weight.is_floating_point():
            size = max(torch.finfo(weight.dtype).eps, _JITTER)
            weight.data.mul_((1 + size * torch.randn(weight.shape, generator=generator)).to(weight.device))
    return copy


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    """The root mean square of the difference. NaNs that both have are left for the check that names their episode."""
    known = np.isfinite(first)
    if (known != np.isfinite(second)).any():
        return np.inf
    if not known.all():
        first, second = first[known], second[known]
    return float(np.linalg.norm(np.subtract(first, second, dtype=np.float64)) / np.sqrt(max(first.size, 1)))


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    size = _distance(first, np.where(np.isfinite(first), 0, first))
    return _distance(first, second) <= _ROUNDING * size


def _within_noise(together: np.ndarray, alone: Sequence[np.ndarray]) -> bool:
    """Whether it is about as close to the runs alone as they are to each other."""
    noise = np.mean([_distance(first, second) for first, second in combinations(alone, 2)])
    gap = np.mean([_distance(together, each) for each in alone])
    return _same(together, alone[0]) or bool(gap <= _TIMES_NOISE * noise)
