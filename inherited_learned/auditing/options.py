"""The options that every kind of audit takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Self

from numpy.typing import ArrayLike

from inherited_learned.auditing.report.records import SMALLEST_EFFECT
from inherited_learned.errors import InputError, suggest


@dataclass(frozen=True, eq=False, kw_only=True)
class Options:
    """The further keywords of `audit`, `audit_states` and `audit_many`. docs/audit.md has the details.

    Attributes:
        labels: which labels to audit; by default all.
        kinds: by label, `"class"`, `"number"`, `"vector"`, `"angle"` or `"degrees"`. Angles are never guessed.
        mask: the steps to score, or the name of a label that marks them; or a dict of these by label.
        initial_state: `(episodes, ...)`, for a model that takes one.
        references: by name, further per-step features to probe, such as an ideal observer's beliefs.
        statistics: by name, each a `Statistic` or a function of `(states, episodes)`, to compare with the twins'.
        smallest_effect: the smallest difference in score that matters.
        alpha: the rate of false credit for learning, over all the labels.
        readout_noise: the SD of the noise in a second comparison, relative to the states'; 0 skips it.
        window: how many steps of input the rung `recent` holds.
        conditional: whether to work out what the trained states add to the clock, the input and a twin together.
        split_by: `"group"` or `"episode"`: what is held out whole. By default it is the group, if there are any.
        folds: into how many parts the episodes are split. Each is held out in turn.
        held_out: in place of the folds, an `(episodes,)` mask of those to hold out.
        lesion_controls: random subspaces for each lesion; 0 skips the lesions.
        seed: of the twins, the folds and all else that is random.
        title: of the report.
        progress: whether to show progress.
        threads: that fit the probes; by default as many as the cores and the memory allow. It changes no result.
    """

    labels: Sequence[str] | None = None
    kinds: Mapping[str, str] = field(default_factory=dict)
    mask: Any = None
    initial_state: ArrayLike | None = None
    references: Mapping[str, Any] = field(default_factory=dict)
    statistics: Mapping[str, Any] | None = None
    smallest_effect: float = SMALLEST_EFFECT
    alpha: float = 0.05
    readout_noise: float = 0.1
    window: int = 8
    conditional: bool = True
    split_by: str | None = None
    folds: int = 2
    held_out: ArrayLike | None = None
    lesion_controls: int = 5
    seed: int = 0
    title: str = "Learned or inherited?"
    progress: bool = True
    threads: int | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From keywords, refusing any that it does not know."""
        known = [option.name for option in fields(cls)]
        for name in given:
            if name not in known:
                raise InputError(f"This audit has no option {name!r}. {suggest(name, known)}")
        return cls(**given)

    def __post_init__(self) -> None:
        for name, least in (("window", 1), ("folds", 2), ("lesion_controls", 0), ("seed", 0)):
            require_whole(name, getattr(self, name), least)
        if self.threads is not None:
            require_whole("threads", self.threads, 1)
        if self.lesion_controls == 1:
            raise InputError("One control has no spread: use lesion_controls=2 or more, or 0 for no lesions.")
        for name, most in (("smallest_effect", 1), ("alpha", 0.5)):
            if not (isinstance(value := getattr(self, name), Real) and 0 < float(value) < most):
                raise InputError(f"{name} must lie between 0 and {most}, not {value!r}.")
        if not (isinstance(self.readout_noise, Real) and 0 <= self.readout_noise <= 10):
            raise InputError(f"readout_noise is a multiple of the states' SD, 0 to 10, not {self.readout_noise!r}.")
        if self.split_by not in (None, "episode", "group"):
            raise InputError(f"split_by must be 'episode' or 'group', not {self.split_by!r}.")
        for name in ("kinds", "references"):
            if not isinstance(getattr(self, name), Mapping):
                raise InputError(f"{name} must be a dict with names for keys.")


def require_whole(name: str, value: Any, least: int) -> None:
    """Refuse an option that is not a whole number of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
