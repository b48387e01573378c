"""What an audit found, as plain records. A score is a share of the label: of its entropy, or of its variance (R²)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from inherited_learned.auditing.contrast import Contrast, Estimate
from inherited_learned.auditing.timeline import Timeline

SMALLEST_EFFECT = 0.05  # the least score that counts, unless an audit is given another

_UNKNOWN = Estimate(np.nan)

Value = TypeVar("Value")


@dataclass(frozen=True)
class Rung:
    """How well a label is decoded from one kind of features.

    Attributes:
        score: from 0 (chance) to 1: the mean over the rung's networks, each floored at chance.
        each: the score of each network.
        over_time: the score at each of the finding's `times`.
        accuracy: for classes, the share of held-out steps that the probe gets right.
        bits: for classes, the held-out information a step.
        band: the ends of an interval around `over_time` that holds at all times at once.
    """

    score: Estimate
    each: tuple[float, ...]
    over_time: tuple[float, ...]
    accuracy: float = np.nan
    bits: float = np.nan
    band: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True)
class Effects:
    """One comparison of trained with untrained networks.

    Attributes:
        verdict: `inherited`, `learned`, `both`, `reduced`, `absent` or `inconclusive`.
        inherited: the score of the twins, or of the network's own start.
        learned: the trained networks' score, less that.
        share: the inherited score over the trained one, where the verdict is `learned` or `both`.
        reason: why the verdict is `inconclusive`, and what would settle it.
    """

    verdict: str
    inherited: Estimate
    learned: Estimate
    share: Estimate | None = None
    reason: str = ""


@dataclass(frozen=True)
class Shares:
    """The ceiling's score, which is what could be known of a label, in three parts that add up to 1.

    Attributes:
        inherited: what the twins, or the network's own start, hold.
        learned: what training added; negative if it took some away.
        left: what the trained states do not hold. The true ceiling may be higher, so this is the least that is left.
    """

    inherited: Estimate
    learned: Estimate
    left: Estimate


@dataclass(frozen=True)
class Part:
    """How much of the learned part is due to the encoder, or to what follows it.

    Attributes:
        verdict: `learned`, `reduced`, `none` or `inconclusive`.
        gain: in score.
    """

    verdict: str
    gain: Estimate


@dataclass(frozen=True)
class Stretch:
    """Consecutive steps, from 0 or from the event, over which training changed a score by an amount that matters.

    Attributes:
        change: `learned` or `reduced`.
        first: its first step.
        last: its last step.
        gain: the mean over its bins of time.
    """

    change: str
    first: int
    last: int
    gain: float


@dataclass(frozen=True)
class Shape:
    """How one network's states are arranged with respect to one label.

    Attributes:
        components: the correlation of each of the first principal components with the label.
        rsa: the rank correlation between distances in the states and distances in the label.
        partial_rsa: the same, with the distances between inputs partialled out.
    """

    components: tuple[float, ...]
    rsa: float
    partial_rsa: float


@dataclass(frozen=True, eq=False)
class Scatter:
    """Some steps in the plane of the first two components, for one twin and one trained network."""

    colours: np.ndarray  # (points,): the class, the number, the angle, or a vector's first column
    points: Mapping[str, np.ndarray]  # by stage, (points, 2)
    explained: Mapping[str, np.ndarray]  # by stage, (2,)


@dataclass(frozen=True, eq=False)
class AcrossTime:
    """How a probe that is fitted at one time does at every other. The axes of each array are the finding's `times`.

    Attributes:
        scores: by rung, `(fitted at, tested at)`, as the mean over its networks; NaN where the label does not vary.
        accuracy: likewise, for classes.
    """

    scores: Mapping[str, np.ndarray]
    accuracy: Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class FittedProbe:
    """The linear probes of one label in one trained network: one for each fold, in the units of your states and label.

    `states @ weights[k] + intercepts[k]` gives the logits of the classes, the label's columns, or an angle's cosine and
    sine. A prediction of a number is then kept within the range that the probe was trained on.

    Attributes:
        weights: `(folds, units, outputs)`.
        intercepts: `(folds, outputs)`; −∞ for a class that a fold's training lacked.
        steps: the held-out steps, as rows of the episodes' flat arrays.
        folds: at each of those, which probe had held it out.
        predictions: at each, the likeliest class as its place in the finding's `classes`; or `(steps, outputs)`.
    """

    weights: np.ndarray
    intercepts: np.ndarray
    steps: np.ndarray
    folds: np.ndarray
    predictions: np.ndarray


@dataclass(frozen=True, eq=False)
class Use:
    """Whether a network uses a label, as shown by swapping its code in the states for that of another episode's value.

    Attributes:
        verdict: `yes`, `no`, `inconclusive` or `untested`.
        reason: why it is one of the last two.
        effect: the squared distance that the outputs moved, over their variance between episodes. It is 2 for a label
            that alone sets them. In closed loop it is the fall in the return, over that from holding the states still.
        score_change: of the behavioural score. It decides nothing, since a distractor's swap may cost none.
        held_fixed: the other labels that kept their values. The verdict is on the label's use beyond these.
        not_held: those that could not, since they determine it, follow from it, or have no value at its steps.
        across_times: whether the values came from other step numbers, since that determines it.
        period: the steps of `swap_during`, in words; or empty.
        left_out: the share of its steps that were not swapped, for massive activations or a gap in a held label.
        remaining: the share of it that a nonlinear probe finds without its code, if the swap changed nothing.
        each: the `Use` in each trained network, if there are several. The effects here are then their means.
        directions: `(columns, units)`, its linear code, averaged over times and contexts. Add row `j` to the states
            to raise column `j` of the label by 1 (an angle has a cosine and a sine), or row `j` less row `i` to turn
            class `i` into `j`. A report that was loaded from a file has none.
    """

    verdict: str
    reason: str = ""
    effect: Estimate = _UNKNOWN
    score_change: Estimate = _UNKNOWN
    held_fixed: tuple[str, ...] = ()
    not_held: tuple[str, ...] = ()
    across_times: bool = False
    period: str = ""
    left_out: float = 0.0
    remaining: float = np.nan
    each: tuple["Use", ...] = ()
    directions: np.ndarray | None = field(default=None, repr=False)


NOT_SWAPPED = Use("untested", "no swaps were made. Pass swaps=True")


@dataclass(frozen=True)
class Skill:
    """Whether a trained network does its task better than a constant output would.

    Attributes:
        network: which of the trained networks.
        gain: its behavioural score, less the constant's; or its accuracy, less that, if only this is better.
        against_constant: False if no constant could be scored, and its states were held at their mean instead.
    """

    network: int
    gain: Estimate
    against_constant: bool = True

    @property
    def has_learned(self) -> bool:
        """Whether the gain's interval lies above 0; or the gain itself, where there is none."""
        return (self.gain.value if np.isnan(self.gain.low) else self.gain.low) > 0

    @property
    def shortfall(self) -> str:
        """What is wrong if it has not, in words."""
        if self.against_constant:
            return "the network has not learned its task, since it does no better than a constant output"
        return (
            "the network has not learned its task, or does not need these states for it, since it does no better than "
            "with them held at their mean"
        )


@dataclass(frozen=True, eq=False)
class Finding:
    """All that an audit found about one label.

    Attributes:
        label: its name.
        kind: how it was read, such as `class` or `number`.
        classes: their names, if it has classes.
        units: the held-out episodes or groups in which it was scored.
        steps: the held-out steps at which it was scored.
        times: the mean step number in each bin of time, counted from any event.
        rungs: by name, such as `input`, `untrained` or `trained`, a `Rung`.
        effects: the `Effects` that give the verdict.
        noisy: the same comparison under read-out noise.
        provisional: why the verdict is not yet safe; or empty.
        conditional: what `trained`, and another twin, add to a probe that has the clock, the input and one twin.
        shapes: before and after training, a `Shape` for each network.
        scatter: the points of the report's scatter plot.
        notes: what qualifies this finding.
        unit: `episode` or `group`; or `block`, where neighbouring episodes were joined because the label drifts.
        against_twins: the comparison with the twins, where `effects` compares the network with its own start.
        allowed_for_few_rows: whether the effects are of the scores that unlimited rows would give.
        gain_over_time: the learned part at each of `times`, with intervals that hold at all of them at once.
        stretches: each `Stretch` of the episode in which training made a difference.
        parts: a `Part` for `encoder` and for `recurrence`, if an encoder was named.
        against: a `Contrast` with `matched`, with each further baseline and with each reference, by name.
        ceiling: the name of the baseline that is a `Ceiling`; or empty.
        shares: the `Shares` of that ceiling's score; None if it found nothing, or if a network passes it.
        use: a `Use`, which says whether the network uses it.
        across_time: an `AcrossTime`, if that was asked for.
        own_probe: the scikit-learn estimator that read it, in words; or empty.
        probes: a `FittedProbe` for each trained network. A report that was loaded from a file has none.
    """

    label: str
    kind: str
    classes: tuple[str, ...]
    units: int
    steps: int
    times: tuple[float, ...]
    rungs: Mapping[str, Rung]
    effects: Effects
    noisy: Effects | None = None
    provisional: str = ""
    conditional: Mapping[str, Estimate] = field(default_factory=dict)
    shapes: Mapping[str, tuple[Shape, ...]] = field(default_factory=dict)
    scatter: Scatter | None = None
    notes: tuple[str, ...] = ()
    unit: str = "episode"
    against_twins: Effects | None = None
    allowed_for_few_rows: bool = False
    gain_over_time: tuple[Estimate, ...] = ()
    stretches: tuple[Stretch, ...] = ()
    parts: Mapping[str, Part] = field(default_factory=dict)
    against: Mapping[str, Contrast] = field(default_factory=dict)
    ceiling: str = ""
    shares: Shares | None = None
    use: Use = NOT_SWAPPED
    across_time: AcrossTime | None = None
    own_probe: str = ""
    probes: tuple[FittedProbe, ...] = field(default=(), repr=False)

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
        found = {name: rung.score.value for name, rung in as_in_tables(self.rungs).items() if name != "chance"}
        effects = {"inherited": self.effects.inherited, "learned": self.effects.learned}
        effects |= {f"learned_{name}": part.gain for name, part in self.parts.items()}
        effects |= {f"against_{name}": Estimate(each.difference, *each.interval) for name, each in self.against.items()}
        effects |= {f"share_{name}": each for name, each in vars(self.shares).items()} if self.shares else {}
        effects |= {"use": self.use.effect} if np.isfinite(self.use.effect.value) else {}
        for name, effect in effects.items():
            found |= {name: effect.value, f"{name}_low": effect.low, f"{name}_high": effect.high}
        return found


def as_in_tables(rungs: Mapping[str, Value]) -> dict[str, Value]:
    """By the names of frames and metrics, in which `untrained` is what the verdict compares with.

    Given a start, that is the start, and the twins are `twins`.
    """
    found = dict(rungs)
    if "start" in rungs:
        found["twins"] = rungs["untrained"]
        found |= {f"untrained{end}": rungs[f"start{end}"] for end in ("", "_noisy") if f"start{end}" in rungs}
    return found


@dataclass(frozen=True)
class ShuffleTest:
    """One network's statistic against shuffles of its own states.

    Attributes:
        value: the statistic of the states as they are.
        mean: its mean over the shuffles.
        low: the least of the shuffles.
        high: the greatest.
    """

    value: float
    mean: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        """`higher` or `lower` than every shuffle, or else `within` their range."""
        return "higher" if self.value > self.high else "lower" if self.value < self.low else "within"


@dataclass(frozen=True, kw_only=True)
class StatisticResult(Contrast):
    """One statistic or measure. It is compared with the networks' own starts if they were given, or else the twins.

    It has the fields of a `Contrast` too, such as `verdict` and `difference`.

    Attributes:
        name: as it was given.
        trained: the mean of `each`.
        each: the value for each trained network.
        twins: the value for each twin.
        starts: the value for each trained network's start, if those were given.
        level: of the interval, such as 0.95.
        against_twins: the `Contrast` with the twins, where the main one is with the starts.
        against: a `Contrast` with `matched` and with each further baseline, by name.
        shuffle: the `ShuffleTest` of the first trained network.
        untrained_shuffle: that of its start, or of a twin.
        failure: for which network the function failed, and how.
        provisional: why the verdict is not yet safe; or empty.
        ceiling: against recordings with repeats or subjects, the lower and the upper estimate of the noise ceiling.
        method: for a manuscript, if it is not that of any statistic.
        notes: what qualifies it.
    """

    name: str
    trained: float
    each: tuple[float, ...]
    twins: tuple[float, ...]
    starts: tuple[float, ...]
    level: float
    against_twins: Contrast | None = None
    against: Mapping[str, Contrast] = field(default_factory=dict)
    shuffle: ShuffleTest | None = None
    untrained_shuffle: ShuffleTest | None = None
    failure: str = ""
    provisional: str = ""
    ceiling: tuple[float, ...] = ()
    method: str = ""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class LesionEffect:
    """What removing some directions from one network's states does to its behaviour.

    Attributes:
        network: which of the trained networks.
        name: of the lesion.
        method: `components`; or `LEACE`, to erase a variable.
        rank: how many directions it removes.
        variance_share: their share of the states' variance.
        intact: the behavioural score with no lesion, of which more is better.
        without_states: its change when all of the states' variation is removed.
        change: its change under this lesion.
        controls: its change under each random subspace.
        control_rank: those subspaces' mean number of directions.
        control_variance_share: their mean share of the variance.
        excess: the change, less the controls' mean.
        remaining: the erased variable's score in the lesioned states.
        label: the erased variable.
    """

    network: int
    name: str
    method: str
    rank: int
    variance_share: float
    intact: float
    without_states: float
    change: Estimate
    controls: tuple[float, ...]
    control_rank: float
    control_variance_share: float
    excess: Estimate
    remaining: Estimate | None = None
    label: str | None = None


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
    measure: str = ""  # the behavioural score of the swaps and lesions, in words
    propagates: bool = False
    width: int = 0  # the trained layer's units
    paired: bool = False  # whether each network's own start was given
    closed_loop: bool = False  # whether the lesions were judged on episodes that the network played
    method_version: int = 1  # it is raised whenever a change to the method changes an audit's numbers
    kept: tuple[str, ...] = ()  # the parts of the trained network that the twins keep
    has_noise: bool = False  # whether the networks ran with noise of their own
    swaps: bool = False  # whether the labels' use was tested
    swap_layer: str = ""  # the layer in which labels were swapped, if it is not the one that was probed
    time: Timeline = field(default_factory=Timeline)
    pool: str = ""  # `mean`, `first` or `last`, if each episode was read once
    has_bag_of_words: bool = False  # as the rung `input`
    has_time: bool = True  # whether any episode has more than one step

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
    measures: Mapping[str, StatisticResult] = field(default_factory=dict)  # the user's own, by name
    skills: tuple[Skill, ...] = ()  # of each trained network whose task is known

    @property
    def compared(self) -> dict[str, StatisticResult]:
        """The statistics, and then the measures."""
        return {**self.statistics, **self.measures}


class Cell(NamedTuple):
    """One layer at one checkpoint."""

    layer: str
    checkpoint: Any
