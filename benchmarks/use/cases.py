"""A network whose use of each label is known, since each label has a cause in the inputs that can be changed alone.

All of the data is simulated.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

import inherited_learned as il

Causes = Mapping[str, np.ndarray]  # by name, each (episodes, ...)
USED, UNUSED = 0.1, 0.02  # a true effect between these is too near the smallest one, 0.05, to be called either
_EPISODES_FOR_TRUTH, _GAMES = 2000, 200


class Trials(NamedTuple):
    """Each is (episodes, time, ...), but for a label with one value an episode."""

    inputs: np.ndarray
    labels: dict[str, np.ndarray]  # one that is not named for a cause is audited, but not counted
    targets: np.ndarray | None = None  # classes, with -1 where none is scored; or vectors
    lengths: np.ndarray | None = None


@dataclass(frozen=True)
class Task:
    """`causes(episodes, rng)` draws them, and `trials(causes)` is a plain function of those."""

    causes: Callable[[int, np.random.Generator], Causes]
    trials: Callable[[Causes], Trials]
    kinds: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    """`run(network, inputs)` gives `(episodes, time, outputs)`, for the network or for what `evaluate` is handed."""

    kind: str
    task: Task
    network: Any
    run: Callable[[Any, np.ndarray], np.ndarray]
    options: Mapping[str, Any]  # of the audit


class Answer(NamedTuple):
    """On one label."""

    kind: str
    label: str
    episodes: int
    truth: float  # the true effect
    use: Any  # the audit's `Use`

    @property
    def right(self) -> str:
        """The right verdict; or nothing, if the truth is too near the smallest effect."""
        return "yes" if self.truth >= USED else "no" if self.truth <= UNUSED else ""


def answers(case: Case, count: int, rng: np.random.Generator, *, closed_loop: bool = False) -> list[Answer]:
    """From an audit of `count` episodes. There are none if the network gets under half way from chance to perfect."""
    truths = _true_effects(case, rng, closed_loop=closed_loop)
    if not truths:
        return []
    episodes = episodes_of(case.task.trials(case.task.causes(count, rng)))
    games = case.task.trials(case.task.causes(_GAMES, rng))
    playing = {"evaluate": lambda network: _returns(case.run(network, games.inputs), games)} if closed_loop else {}
    lean = {"twins": 2, "readout_noise": 0, "conditional": False, "window": 1, "lesion_controls": 0, "swaps": True}
    report = il.audit(
        case.network, episodes, kinds=case.task.kinds, progress=False, threads=1, **lean, **playing, **case.options
    )
    return [Answer(case.kind, label, count, truth, report.findings[label].use) for label, truth in truths.items()]


def episodes_of(trials: Trials) -> il.Episodes:
    """Each cut to its length."""

    def cut(values: np.ndarray) -> Any:
        if trials.lengths is None or values.ndim == 1 or values.shape[1] == 1:
            return values
        return [each[:length] for each, length in zip(values, trials.lengths, strict=True)]

    targets = None if trials.targets is None else cut(trials.targets)
    return il.Episodes.from_arrays(cut(trials.inputs), targets, {name: cut(v) for name, v in trials.labels.items()})


def _true_effects(case: Case, rng: np.random.Generator, *, closed_loop: bool) -> dict[str, float]:
    """What follows when one cause is drawn anew, and all the others stay, in the audit's own units."""
    causes, others = (case.task.causes(_EPISODES_FOR_TRUTH, rng) for _ in range(2))
    trials = case.task.trials(causes)
    intact, found = case.run(case.network, trials.inputs), {}
    counted = _counted(trials)
    mean = (intact * counted[..., None]).sum(axis=0) / counted.sum(axis=0).clip(min=1)[:, None]
    if trials.targets is not None:
        best, blind = (_returns(np.broadcast_to(each, intact.shape), trials).mean() for each in (intact, mean))
        perfect = 1.0 if trials.targets.ndim == 2 else 0.0
        if best < (blind + perfect) / 2:
            return {}
    for label in (name for name in trials.labels if name in causes):
        outputs = case.run(case.network, case.task.trials({**causes, label: others[label]}).inputs)
        if closed_loop:
            found[label] = float((best - _returns(outputs, trials).mean()) / (best - blind))
        else:
            found[label] = float(np.square(outputs - intact)[counted].sum() / np.square(intact - mean)[counted].sum())
    return found


def _counted(trials: Trials) -> np.ndarray:
    counted = np.ones(trials.inputs.shape[:2], dtype=bool)
    if trials.lengths is not None:
        counted = np.arange(counted.shape[1]) < trials.lengths[:, None]
    if trials.targets is not None and trials.targets.ndim == 2:
        counted &= trials.targets >= 0
    return counted


def _returns(outputs: np.ndarray, trials: Trials) -> np.ndarray:
    """(episodes,): the share of right choices, or minus the mean squared error."""
    assert trials.targets is not None
    counted = _counted(trials)
    if trials.targets.ndim == 2:
        rewards = (outputs.argmax(axis=2) == trials.targets).astype(float)
    else:
        rewards = -np.square(outputs - trials.targets).sum(axis=2)
    return (rewards * counted).sum(axis=1) / counted.sum(axis=1)


def leaky(x: np.ndarray, keep: float) -> np.ndarray:
    """A leaky sum along time, scaled so that white noise gives it a variance near 1."""
    sums = x.astype(np.float64)
    for time in range(1, x.shape[1]):
        sums[:, time] += keep * sums[:, time - 1]
    return sums * np.sqrt(1 - keep**2)


def normal_causes(names: str, *shape: int, correlation: float = 0.0) -> Callable[[int, np.random.Generator], Causes]:
    """One for each word of `names`. The second is correlated with the first."""

    def draw(count: int, rng: np.random.Generator) -> Causes:
        drawn = rng.standard_normal((len(names.split()), count, *shape))
        drawn[1] = correlation * drawn[0] + np.sqrt(1 - correlation**2) * drawn[1]
        return dict(zip(names.split(), drawn, strict=True))

    return draw


def throughout(values: np.ndarray, steps: int) -> np.ndarray:
    """(episodes, ...) values at every step."""
    return np.repeat(values[:, None], steps, axis=1)


def at_step(values: np.ndarray, step: int | np.ndarray, steps: int) -> np.ndarray:
    """(episodes, ...) values at one step of each episode, and 0 at the others."""
    shown = np.zeros((len(values), steps, *values.shape[1:]))
    shown[np.arange(len(values)), step] = values
    return shown
