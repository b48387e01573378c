"""What a lesion is judged by: a score of the replayed outputs, or of episodes that the network plays itself."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from inherited_learned.analysis.projections import Projection
from inherited_learned.auditing.measures.lesions.behaviour import Scoring, scoring_for
from inherited_learned.auditing.measures.lesions.replays import HeldOut
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.splits.split import Split
from inherited_learned.auditing.targets import shared_mask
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
    def of(cls, replays: HeldOut, plan: Plan, split: Split) -> Self:
        """Replays the intact network, and so finds at once if the score function does not work."""
        outputs, held = replays.outputs(), split.fold == 0
        mask = shared_mask(plan.episodes, plan.options)[held]
        scoring = scoring_for(outputs, replays.episodes, mask, replays.network.score)
        return cls(replays, scoring, scoring.of(outputs), split.unit[held])

    @property
    def words(self) -> str:
        """The score, for the report."""
        return self.scoring.words

    def scores(self, lesion: Projection, replayed: Played | None = None) -> np.ndarray:
        """Under a lesion. Its replay is passed if it has been made already."""
        outputs = self.replays.outputs(lesion) if replayed is None else replayed.outputs
        assert outputs is not None
        return self.scoring.of(outputs)


@dataclass(frozen=True, eq=False)
class ClosedLoop:
    """Scores episodes that the network plays, so that a lesion changes what it sees next."""

    network: Network
    intact: np.ndarray  # a score for each episode
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, network: Network) -> Self:
        """Plays the intact network twice, to see whether every call gets the same episodes."""
        intact = network.play(None)
        if not np.isfinite(intact).all():
            raise InputError("evaluate gave the intact network a score that is NaN or infinite. Score every episode.")
        return cls(network, intact, () if np.array_equal(intact, network.play(None)) else (_UNPAIRED,))

    @property
    def unit(self) -> np.ndarray:
        """Each episode stands alone."""
        return np.arange(len(self.intact))

    @property
    def words(self) -> str:
        """The score, for the report."""
        return f"the mean score over {len(self.intact):,} episodes that the network plays itself"

    def scores(self, lesion: Projection, replayed: Played | None = None) -> np.ndarray:
        """Under a lesion, which acts at every step of the play."""
        if len(scores := self.network.play(lesion)) != len(self.intact):
            raise InputError(
                f"evaluate returned {len(self.intact)} scores for the intact network and {len(scores)} for a lesioned "
                "one. Play a fixed number of episodes, and not of steps."
            )
        return scores


Outcome = OpenLoop | ClosedLoop
