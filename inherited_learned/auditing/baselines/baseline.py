"""Something to set the trained network against. Each baseline is one rung of the report's ladder."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from inherited_learned.auditing.targets import Target
from inherited_learned.data.episodes import Episodes
from inherited_learned.networks.network import Network

CHANCE, CLOCK, INPUT, RECENT = "chance", "clock", "input", "recent"
TWINS, START, TRAINED = "untrained", "start", "trained"
STAGES = (TWINS, START, TRAINED)  # the rungs that a verdict is about
ENCODER_BEFORE, ENCODER_AFTER, ENCODER_ONLY = "encoder_untrained", "encoder_trained", "encoder_only"

# From a label, its training steps and their inner units, to predictions at every step. Its `repr` stands for it.
Learner = Callable[[Target, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Baseline:
    """Some networks to compare the trained one with. Pass it to an audit, as in `baselines={"name": baseline}`.

    To make its networks from the trained ones, subclass it and define `networks`.

    Attributes:
        members: its networks, in any form that the audit takes the trained one in, or as arrays of states.
        paired: whether each belongs to the trained network at the same place, as its own start does. The interval of
            a contrast then leaves out the spread between the baseline's networks.

    Examples:
        >>> others = il.Baseline([Network() for _ in range(3)])
        >>> report = il.audit(model, episodes, untrained=Network, labels=["position"], baselines={"others": others})
        >>> report.findings["position"].against["others"].verdict
        'higher'
    """

    members: Sequence[Any] = ()
    _: KW_ONLY
    paired: bool = False

    def networks(self, trained: Sequence[Any], episodes: Episodes) -> Sequence[Any]:
        """`trained` holds the audit's models, to be copied and not changed; or their states, if it has only those."""
        return self.members


@dataclass(frozen=True, eq=False)
class Cohort:
    """The networks of one baseline, or the trained ones, as the engine has them."""

    networks: Sequence[Network]
    _: KW_ONLY
    paired: bool = False
    is_features: bool = False  # whether it has no network behind it, so that only probes apply
    is_contrasted: bool = False  # whether the report has its contrast with the trained networks, under its name
    tokens: np.ndarray | None = None  # (steps, columns) that are read through tables, beside any features
    is_altered: bool = False  # whether they are altered twins, which may blow up and are then left out
    among: Sequence[str] = ()  # in place of networks of its own: the rungs of which it is the best
    learner: Learner | None = None  # what is trained on each label, in place of a probe
