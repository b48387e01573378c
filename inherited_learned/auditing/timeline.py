"""Time as a study counts it: from an event, in its own units, and with the task's periods."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError, suggest


@dataclass(frozen=True)
class Timeline:
    """Pass it to an audit as `time=`. Scores over time are then taken at equal distances from the event.

    Attributes:
        step: how long one step lasts.
        unit: of `step`, such as `s` or `ms`.
        align: the label that gives the event, which is at time 0. It is true from the event's step, or at that step
            alone; or it is that step's number, with one value for each episode.
        periods: by name, the start and the end of each period that figures are to mark, in `unit`.

    Examples:
        >>> time = il.Timeline(20, "ms", periods={"early": (0, 100)})
        >>> report = il.audit(model, episodes, untrained=Network, labels=["position"], time=time)
        >>> report.plot("position", "time").get_xlabel()
        'time (ms)'
    """

    step: float = 1.0
    unit: str = ""
    align: str = ""
    periods: Mapping[str, tuple[float, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (isinstance(self.step, Real) and 0 < self.step < math.inf):
            raise InputError(f"A Timeline's step must be a number above 0, not {self.step!r}.")
        if not (isinstance(self.unit, str) and isinstance(self.align, str)):
            raise InputError("A Timeline's unit is a word, and align is the name of a label that gives the event.")
        periods = {}
        for name, ends in dict(self.periods).items():
            if np.shape(ends) != (2,) or not all(isinstance(end, Real) for end in ends) or not ends[0] < ends[1]:
                raise InputError(f"The period {name!r} is {ends!r}. Give its start, and then its end.")
            periods[str(name)] = float(ends[0]), float(ends[1])
        object.__setattr__(self, "periods", periods)

    @property
    def is_in_steps(self) -> bool:
        """Whether times are plain step numbers."""
        return self.step == 1 and not self.unit

    @property
    def axis(self) -> str:
        """The words on a figure's axis."""
        if self.is_in_steps:
            return f"steps from {self.align}" if self.align else "step in the episode"
        return " ".join(filter(None, ["time", self.align and f"from {self.align}", self.unit and f"({self.unit})"]))

    def steps(self, episodes: Episodes) -> np.ndarray:
        """(steps,): each step's number, counted from its episode's event."""
        return episodes.clock - self._events(episodes)[episodes.episode_index] if self.align else episodes.clock

    def span(self, first: int, last: int) -> str:
        """Some steps in words, such as `steps 3 to 7` or `60 to 140 ms from 'go'`."""
        ends = [f"{each * self.step:.6g}".replace("-", "−") for each in dict.fromkeys((first, last))]
        words = f"{' to '.join(ends)} {self.unit}".strip()
        if self.is_in_steps:
            words = f"{'step' if first == last else 'steps'} {words}"
        return f"{words} from '{self.align}'" if self.align else words

    def _events(self, episodes: Episodes) -> np.ndarray:
        if self.align not in episodes.labels:
            raise InputError(f"There is no label {self.align!r} to align to. {suggest(self.align, episodes.labels)}")
        values, starts = episodes.labels[self.align], episodes.offsets[:-1]
        is_numeric = values.dtype.kind in "biuf" and values[0].size == 1
        marks = np.nan_to_num(values.ravel().astype(np.float64), nan=-1) if is_numeric else np.zeros(0)
        if is_numeric and np.array_equal(marks, marks[starts][episodes.episode_index]) and not (marks % 1).any():
            events = marks[starts].astype(np.int64)
        elif is_numeric and np.isin(marks, (-1, 0, 1)).all():
            events = np.minimum.reduceat(np.where(marks == 1, episodes.clock, episodes.steps), starts)
        else:
            raise InputError(f"Label {self.align!r} must be true at the event, or be the number of the event's step.")
        if len(lacking := np.flatnonzero((events < 0) | (events >= episodes.lengths))):
            if (given := marks[starts[lacking[0]]]) > 1:
                raise InputError(
                    f"Label {self.align!r} is {given:g} in episode {lacking[0]}, which has "
                    f"{episodes.lengths[lacking[0]]} steps. Give the number of the event's step, and not its time."
                )
            raise InputError(f"Episode {lacking[0]} has no event {self.align!r}. Leave it out, with episodes.select.")
        return events
