"""What a lesion or a swap is judged by: the replayed outputs, or episodes that the network plays itself."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from inherited_learned.analysis.projections import Projection
from inherited_learned.auditing.measures.lesions.behaviour import Scoring, scoring_for
from inherited_learned.auditing.measures.lesions.replays import HeldOut
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.splits.split import Split
from inherited_learned.auditing.targets import shared_mask
from inherited_learned.data.episodes import Edit
from inherited_learned.errors import InputError
from inherited_learned.networks.network import Network, Played

_UNPAIRED = (
    "evaluate= gave the intact network other scores when it was called again, so lesions are not compared on the same "
    "episodes, and their intervals are wider than they need be. Seed its environment in each call."
)


@dataclass(frozen=True, eq=False)
class OpenLoop:
    """Scores the outputs at each held-out step, while the inputs stay as they were recorded."""

    replays: HeldOut
    scoring: Scoring
    intact: np.ndarray  # a score for each step, NaN where there is none; or one in all
    unit: np.ndarray  # the episode or group of each step
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, replays: HeldOut, mask: np.ndarray, unit: np.ndarray) -> Self:
        """Replays the intact network, and so finds at once if the score function does not work."""
        outputs = replays.outputs()
        scoring = scoring_for(outputs, replays.episodes, mask, replays.network.score)
        return cls(replays, scoring, scoring.of(outputs), unit)

    @property
    def words(self) -> str:
        """The score, for the report."""
        return self.scoring.words

    def scores(self, lesion: Projection, replayed: Played | None = None) -> np.ndarray:
        """Under a lesion. Its replay is passed if it has been made already."""
        outputs = self.replays.outputs(lesion) if replayed is None else replayed.outputs
        assert outputs is not None
        return self.scoring.of(outputs)

    def compared(self, outputs: np.ndarray) -> np.ndarray:
        """The outputs at the steps that count, in the form in which their distances matter."""
        return self.scoring.compared(outputs)[self.scoring.counted]

    @cached_property
    def held_still(self) -> np.ndarray:
        """The scores with all the states held at their mean."""
        return self.scores(self.replays.to_the_mean)

    @cached_property
    def influence(self) -> float:
        """How far that moves the outputs, as a share of their variance, up to 1. It is less where others have a say."""
        intact, still = (self.compared(self.replays.outputs(each)) for each in (None, self.replays.to_the_mean))
        moved, variance = np.square(still - intact).sum(axis=1).mean(), intact.var(axis=0).sum()
        return float(moved / variance) if moved < variance else 1.0


@dataclass(frozen=True, eq=False)
class ClosedLoop:
    """Scores episodes that the network plays, so that an edit of its states changes what it sees next."""

    replays: HeldOut
    intact: np.ndarray  # a score for each episode
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, replays: HeldOut) -> Self:
        """Plays the intact network twice, to see whether every call gets the same episodes."""
        intact = replays.network.play(None)
        if not np.isfinite(intact).all():
            raise InputError("evaluate gave the intact network a score that is NaN or infinite. Score every episode.")
        return cls(replays, intact, () if np.array_equal(intact, replays.network.play(None)) else (_UNPAIRED,))

    @property
    def unit(self) -> np.ndarray:
        """Each episode stands alone."""
        return np.arange(len(self.intact))

    @property
    def words(self) -> str:
        """The score, for the report."""
        return f"the mean score over {len(self.intact):,} episodes that the network plays itself"

    def scores(self, edit: Edit, replayed: Played | None = None) -> np.ndarray:
        """Under an edit, which acts at every step of the play."""
        if len(scores := self.replays.network.play(edit)) != len(self.intact):
            raise InputError(
                f"evaluate returned {len(self.intact)} scores for the intact network and {len(scores)} for a lesioned "
                "one. Play a fixed number of episodes, and not of steps."
            )
        return scores

    @cached_property
    def held_still(self) -> np.ndarray:
        """The scores with all the states held at their mean."""
        return self.scores(self.replays.to_the_mean)


Outcome = OpenLoop | ClosedLoop


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Those of one audit's networks. Each is made once, for the lesions and the swaps alike."""

    plan: Plan
    split: Split
    _replays: dict[tuple[Network, bytes], HeldOut] = field(default_factory=dict)
    _open: dict[HeldOut, OpenLoop] = field(default_factory=dict)
    _closed: dict[Network, ClosedLoop] = field(default_factory=dict)

    def of(self, network: Network) -> Outcome:
        """In play if it can play, and otherwise in the first fold."""
        if not network.can_play:
            return self.replayed(network, self.split.fold == 0)
        if network not in self._closed:
            self._closed[network] = ClosedLoop.of(self.replays(network, self.split.fold == 0))
        return self._closed[network]

    def replayed(self, network: Network, held: np.ndarray) -> OpenLoop:
        """On the episodes whose steps `held` masks."""
        replays = self.replays(network, held)
        if replays not in self._open:
            mask = shared_mask(self.plan.episodes, self.plan.options)
            self._open[replays] = OpenLoop.of(replays, mask[held], self.split.unit[held])
        return self._open[replays]

    def replays(self, network: Network, held: np.ndarray) -> HeldOut:
        """Likewise. Several threads may ask at once."""
        chosen = held[self.plan.episodes.offsets[:-1]]
        if (key := (network, chosen.tobytes())) not in self._replays:
            self._replays.setdefault(key, HeldOut(network, self.plan.episodes.select(chosen)))
        return self._replays[key]
