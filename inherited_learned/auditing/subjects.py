"""What is audited, in the one form that a torch module, a policy and bare arrays all take."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from inherited_learned.auditing.statistics.statistic import Network
from inherited_learned.data.episodes import Episodes
from inherited_learned.models.model import StateEdit

SAME_INPUTS = (
    "Every network is given the same recorded inputs. If the trained network's actions shaped those inputs, the twins "
    "replay its trajectories."
)
OPEN_LOOP = f"{SAME_INPUTS[:-1]}, and the lesions are open-loop."


class Played(NamedTuple):
    """What a network did on some episodes."""

    states: np.ndarray  # (steps, hidden)
    outputs: np.ndarray | None  # (steps, outputs)


States = Callable[[], np.ndarray]  # made on demand, so that few networks' states are in memory at once
Player = Callable[[np.ndarray, StateEdit | None], Played]  # replays the episodes with these indices
Score = Callable[[np.ndarray, Episodes], ArrayLike]  # from flat outputs to one value a step, or one in all
Evaluator = Callable[[StateEdit | None], np.ndarray]  # lets the network play, and gives a score for each episode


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
    further: Mapping[str, Sequence[States]] = field(default_factory=dict)  # other networks or layers to read, by rung
    networks: Mapping[str, Sequence[Callable[[], Network]]] = field(default_factory=dict)  # by rung, for statistics
    players: Sequence[Player] = ()  # one for each trained network, or none if there can be no lesions
    start_players: Sequence[Player] = ()  # one for each start, if a study lesions those too
    score: Score | None = None
    evaluators: Sequence[Evaluator] = ()  # one for each player, if lesions are judged in closed loop
    propagates: bool = False
    notes: Sequence[str] = ()
