"""What an audit found, as plain records. A score is a share of the label: of its entropy, or of its variance (R²)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from inherited_learned.auditing.statistics.records import StatisticResult

SMALLEST_EFFECT = 0.05  # the least score that counts, unless an audit is given another


@dataclass(frozen=True)
class Estimate:
    """The ends of the interval are NaN where there are too few episodes for one."""

    value: float
    low: float = np.nan
    high: float = np.nan

    def clipped(self, low: float = 0.0, high: float = 1.0) -> "Estimate":
        """With the value and both ends kept within a range."""
        return Estimate(*np.clip([self.value, self.low, self.high], low, high).tolist())


@dataclass(frozen=True)
class Rung:
    """How well a label is decoded from one kind of features."""

    score: Estimate  # the mean over the rung's networks, each floored at chance
    each: tuple[float, ...]  # one for each network
    over_time: tuple[float, ...]  # one for each of the finding's `times`
    accuracy: float = np.nan  # for classes
    bits: float = np.nan  # for classes: held-out information a step
    band: tuple[tuple[float, float], ...] = ()  # the ends of an interval around `over_time` that holds at all times


@dataclass(frozen=True)
class Effects:
    """One comparison of trained with untrained networks."""

    verdict: str
    inherited: Estimate  # the twins, or the network's own start, less chance
    learned: Estimate  # the trained networks, less that
    share: Estimate | None = None  # inherited over trained, where the verdict is `learned` or `both`
    reason: str = ""  # why the verdict is `inconclusive`, and what would settle it


@dataclass(frozen=True)
class Part:
    """How much of the learned part is due to the encoder, or to what follows it."""

    verdict: str  # "learned", "reduced", "none" or "inconclusive"
    gain: Estimate


@dataclass(frozen=True)
class Stretch:
    """Consecutive steps of the episode, from 0, over which training changed a score by an amount that matters."""

    change: str  # "learned" or "reduced"
    first: int
    last: int
    gain: float  # the mean over its bins of time


@dataclass(frozen=True)
class Shape:
    """How one network's states are arranged with respect to one label."""

    components: tuple[float, ...]  # the correlation of each of the first principal components with the label
    rsa: float
    partial_rsa: float  # with the distances between inputs partialled out


@dataclass(frozen=True, eq=False)
class Scatter:
    """Some steps in the plane of the first two components, for one twin and one trained network."""

    colours: np.ndarray  # (points,): the class, the number, the angle, or a vector's first column
    points: Mapping[str, np.ndarray]  # by stage, (points, 2)
    explained: Mapping[str, np.ndarray]  # by stage, (2,)


@dataclass(frozen=True, eq=False)
class Finding:
    """All that an audit found about one label."""

    label: str
    kind: str
    classes: tuple[str, ...]
    units: int  # held-out episodes or groups in which the label was scored
    steps: int  # held-out steps at which it was scored
    times: tuple[float, ...]  # the mean step number in each bin of time
    rungs: Mapping[str, Rung]
    effects: Effects
    noisy: Effects | None = None  # the same comparison under read-out noise
    provisional: str = ""  # why credit for learning is not yet safe
    conditional: Mapping[str, Estimate] = field(default_factory=dict)  # what `trained`, and another twin, add
    shapes: Mapping[str, tuple[Shape, ...]] = field(default_factory=dict)  # by stage, one for each network
    scatter: Scatter | None = None
    notes: tuple[str, ...] = ()
    unit: str = "episode"  # or "group"; or "block", where neighbouring episodes were joined because the label drifts
    against_twins: Effects | None = None  # where `effects` compares the network with its own start
    allowed_for_few_rows: bool = False  # whether the effects are of the scores that unlimited rows would give
    gain_over_time: tuple[Estimate, ...] = ()  # one for each of `times`, with intervals that hold at all of them
    stretches: tuple[Stretch, ...] = ()
    parts: Mapping[str, Part] = field(default_factory=dict)  # "encoder" and "recurrence", if an encoder was named

    @property
    def verdict(self) -> str:
        """`inherited`, `learned`, `both`, `reduced`, `absent` or `inconclusive`."""
        return self.effects.verdict

    @property
    def flips(self) -> bool:
        """Whether read-out noise changes the verdict."""
        return self.noisy is not None and self.noisy.verdict != self.verdict

    def numbers(self) -> dict[str, float]:
        """Each rung's score, and the effects with their intervals. `untrained` is what the verdict compares with."""
        found = {name: rung.score.value for name, rung in self.rungs.items() if name != "chance"}
        if self.against_twins:
            found["twins"] = found["untrained"]
            found |= {f"untrained{end}": found[f"start{end}"] for end in ("", "_noisy") if f"start{end}" in found}
        effects = {"inherited": self.effects.inherited, "learned": self.effects.learned}
        effects |= {f"learned_{name}": part.gain for name, part in self.parts.items()}
        for name, effect in effects.items():
            found |= {name: effect.value, f"{name}_low": effect.low, f"{name}_high": effect.high}
        return found


@dataclass(frozen=True)
class LesionEffect:
    """What removing some directions from one network's states does to its behaviour."""

    network: int  # which of the trained networks
    name: str
    method: str  # "components"; or, to erase a variable, "LEACE" or "orthogonal"
    rank: int
    variance_share: float
    intact: float  # the behavioural score, of which more is better
    without_states: float  # its change when all of the states' variation is removed
    change: Estimate
    controls: tuple[float, ...]  # the change under each random subspace
    control_rank: float
    control_variance_share: float
    excess: Estimate  # the change, less the controls' mean
    remaining: Estimate | None = None  # the erased variable's score in the lesioned states
    label: str | None = None  # the erased variable
    beyond_rest: Estimate | None = None  # the change, less that from removing as many of the largest other directions


@dataclass(frozen=True)
class Setup:
    """What was audited and how, for the methods paragraph."""

    title: str
    version: str
    subject: str  # the states studied, in words
    twin_origin: str
    episodes: int
    steps: int
    unit: str  # "episode" or "group"
    units: int
    folds: int  # 1 if the held-out episodes were given
    trained: int
    twins: int
    smallest_effect: float
    alpha: float
    readout_noise: float
    window: int
    resamples: int
    seed: int
    measure: str = ""  # the behavioural score of the lesions, in words
    propagates: bool = False
    width: int = 0  # the trained layer's units
    paired: bool = False  # whether each network's own start was given
    closed_loop: bool = False  # whether the lesions were judged on episodes that the network played

    @property
    def lesion_unit(self) -> str:
        """What the lesions' intervals resample."""
        return "episode" if self.closed_loop else self.unit


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """All that one audit found. `Report` adds the forms in which it can be read and kept."""

    setup: Setup
    findings: Mapping[str, Finding]  # by label
    readout: Mapping[str, Rung]  # the actions, decoded from each rung; empty if there are none
    lesions: tuple[LesionEffect, ...]
    notes: tuple[str, ...]
    statistics: Mapping[str, StatisticResult] = field(default_factory=dict)  # by name


class Cell(NamedTuple):
    """One layer at one checkpoint."""

    layer: str
    checkpoint: Any
