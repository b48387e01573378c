"""What encoding models and representational similarity share: their split, and their place in the engine."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from inherited_learned.auditing.baselines.baseline import CHANCE, CLOCK
from inherited_learned.auditing.contrast import FEWEST_UNITS, Reading
from inherited_learned.auditing.measures.compare import Measurement
from inherited_learned.auditing.measures.measure import Measure, Traced
from inherited_learned.auditing.measures.recordings.cells import Cells
from inherited_learned.auditing.measures.recordings.responses import Responses
from inherited_learned.auditing.measures.statistics.statistic import AgainstRecordings
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.report.records import StatisticResult
from inherited_learned.auditing.splits.split import Split, deal
from inherited_learned.auditing.targets import Target
from inherited_learned.data.episodes import Episodes

FOLDS = 5  # at least, since recordings have few conditions to spare
_SKETCH = 16  # principal components of the channels, in which drift is looked for
Screen = Callable[[Target, Split], Split]  # gives the split that suits a variable which may drift


@dataclass(frozen=True, eq=False)
class Comparison:
    """Recordings that are ready to be set beside any network on some episodes."""

    cells: Cells
    responses: Responses | None  # None if only their distances are known

    def reading(self, patterns: np.ndarray, split: Split, *, is_features: bool) -> Reading:
        """From a network's `(cells, units)` responses. `split` is of the cells."""
        raise NotImplementedError

    def reading_of_clock(self, patterns: np.ndarray, split: Split) -> Reading:
        """What time alone explains. `patterns` are the features of the step number."""
        return self.reading(patterns, split, is_features=True)

    def ceiling(self, split: Split) -> tuple[float, ...]:
        """The lower and the upper estimate of what a perfect model would reach; or nothing."""
        raise NotImplementedError

    def method(self, split: Split) -> str:
        """Sentences for a manuscript, in which `{name}` stands for the statistic's."""
        raise NotImplementedError

    def split(self, of_steps: Split, options: Options, screen: Screen | None = None) -> Split:
        """Of the cells: by condition, or else as the audit holds out episodes, and in longer blocks if they drift."""
        cells, rows = self.cells, self.cells.rows
        is_in_time = self.responses is not None and (self.responses.is_by_step or cells.condition is None)
        if cells.condition is not None and is_in_time:
            owner = np.full(of_steps.episode.max() + 1, cells.condition.max() + 1)
            owner[of_steps.episode[rows]] = cells.condition
            unit = np.unique(owner, return_inverse=True)[1][of_steps.episode]
            of_steps = replace(of_steps, name="condition", unit=unit)
        if screen and is_in_time:
            of_steps = screen(self._as_target(), replace(of_steps, fold=deal(of_steps.unit, 2, options.seed)))
        name, owner = of_steps.name, of_steps.unit[rows]
        if cells.condition is not None and not is_in_time:
            name, owner, of_steps = "condition", cells.condition, replace(of_steps, doubt="", notes=())
        unit = np.unique(owner, return_inverse=True)[1]
        fold = deal(unit, max(options.folds, FOLDS), options.seed)
        return Split(name, unit, fold, np.zeros_like(unit), unit, of_steps.doubt, of_steps.notes)

    def _as_target(self) -> Target:
        """The channels' leading principal components, at the steps of their cells."""
        assert self.responses is not None
        values, weights = self.responses.values, self.cells.weights
        standard = (values - values.mean(axis=0)) / values.std(axis=0)
        scores, sizes, _ = randomized_svd(standard, min(_SKETCH, *standard.shape), random_state=0)
        sketch = scores * sizes
        counts = weights.sum(axis=0)
        return Target("recordings", "vector", weights.T @ sketch / counts.clip(min=1e-30)[:, None], counts > 0)


class Likeness(AgainstRecordings):
    """A subclass defines `comparison`."""

    def comparison(self, episodes: Episodes, mask: np.ndarray) -> Comparison:
        """Recordings that do not fit these episodes are refused."""
        raise NotImplementedError

    def value(self, states: np.ndarray, episodes: Episodes, mask: np.ndarray) -> float:
        """With the default split, and no test for drift."""
        comparison, options = self.comparison(episodes, mask), Options()
        if comparison.cells.condition is None:
            of_steps = Split.of(episodes, options)
        else:
            index = episodes.episode_index
            of_steps = Split("episode", index, index % 2, np.zeros_like(index), index)
        split = comparison.split(of_steps, options)
        return comparison.reading(comparison.cells.weights @ states, split, is_features=False).value


class LikenessMeasure(Measure):
    """Its reading is a `Measurement`."""

    in_threads = True

    def __init__(self, comparison: Comparison, split: Split, smallest_effect: float | None) -> None:
        self.comparison, self.split, self.smallest_effect = comparison, split, smallest_effect

    def applies_to(self, traced: Traced) -> bool:
        """Every network, and the features that need none, as far as they are numbers."""
        if not traced.is_features:
            return traced.is_compared
        if traced.baseline == CHANCE or traced.cohort.learner or traced.cohort.tokens is not None:
            return False
        return traced.baseline != CLOCK or traced.episodes.steps > len(traced.episodes)

    def read(self, traced: Traced) -> Measurement:
        """With no interval if too few conditions or episodes can be held out."""
        patterns = self.comparison.cells.weights @ traced.states
        if traced.baseline == CLOCK:
            reading = self.comparison.reading_of_clock(patterns, self.split)
        else:
            reading = self.comparison.reading(patterns, self.split, is_features=traced.is_features)
        if self.split.units < FEWEST_UNITS:
            reading = replace(reading, deviations=np.full(len(reading.deviations), np.nan))
        return Measurement(reading)

    def described(self, result: StatisticResult) -> StatisticResult:
        """With its noise ceiling, its method and its notes."""
        notes, responses = list(self.split.notes), self.comparison.responses
        if responses and responses.left_out:
            notes.append(f"Channels that never vary are left out: {responses.left_out}.")
        if result.verdict == "higher" and CLOCK in result.against and result.against[CLOCK].verdict != "higher":
            notes.append(
                "The trained network is not shown to do better than time alone, so the gain may be only a time course "
                "that all the conditions share. To test that, take each time's mean off the recordings."
            )
        method = self.comparison.method(self.split).replace("{name}", repr(result.name))
        return replace(result, ceiling=self.comparison.ceiling(self.split), method=method, notes=tuple(notes))
