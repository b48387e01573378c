"""What is audited, in the one form that a torch module, a policy and bare arrays all take."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from inherited_learned.data.episodes import Episodes
from inherited_learned.models.model import StateEdit


class Played(NamedTuple):
    """What a network did on some episodes."""

    states: np.ndarray  # (steps, hidden)
    outputs: np.ndarray | None  # (steps, outputs)


States = Callable[[], np.ndarray]  # made on demand, so that few networks' states are in memory at once
Player = Callable[[np.ndarray, StateEdit | None], Played]  # replays the episodes with these indices
Score = Callable[[np.ndarray, Episodes], ArrayLike]  # from flat outputs to one value a step, or one in all


@dataclass(frozen=True, eq=False, kw_only=True)
class Subjects:
    """The networks of one audit."""

    description: str
    trained: Sequence[States]
    twins: Sequence[States]
    twin_origin: str
    starts: Sequence[States] = ()  # each trained network's own step-0 states, in the same order; or none
    step_zero: int = 0  # how many twins, from the first, have the user's own weights while the rest are generic
    provisional: str = ""  # why credit for learning is not safe with these twins
    tuned: Mapping[str, States] = field(default_factory=dict)  # twins with another recurrent gain, by rung
    further: Mapping[str, Sequence[States]] = field(default_factory=dict)  # other networks or layers to read, by rung
    players: Sequence[Player] = ()  # one for each trained network, or none if there can be no lesions
    start_players: Sequence[Player] = ()  # one for each start, if a study lesions those too
    score: Score | None = None
    propagates: bool = False
    notes: Sequence[str] = ()
