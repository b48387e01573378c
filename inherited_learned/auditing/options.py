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
    """The keywords of `audit` that `audit_states` shares. docs/audit.md describes each."""

    labels: Sequence[str] | None = None  # which to audit; by default all
    kinds: Mapping[str, str] = field(default_factory=dict)
    mask: Any = None  # the steps to score, or the name of a label that marks them; or one of these for each label
    initial_state: ArrayLike | None = None  # (episodes, ...)
    references: Mapping[str, Any] = field(default_factory=dict)  # further rungs, such as a filter's beliefs
    statistics: Mapping[str, Any] | None = None  # functions of (states, episodes), by name
    smallest_effect: float = SMALLEST_EFFECT
    alpha: float = 0.05
    readout_noise: float = 0.1
    window: int = 8
    conditional: bool = True
    split_by: str | None = None  # by default "group" where there are groups, and otherwise "episode"
    folds: int = 2
    held_out: ArrayLike | None = None  # (episodes,) mask, in place of the folds
    lesion_controls: int = 5
    seed: int = 0
    title: str = "Learned or inherited?"
    progress: bool = True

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
