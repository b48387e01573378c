"""What every measure's contrasts rest on: which networks are compared, and what may keep a verdict from being given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from inherited_learned.auditing.baselines.baseline import START, TWINS
from inherited_learned.auditing.contrast import Contrast


@dataclass(frozen=True)
class Grounds:
    """By default, fair twins and nothing else."""

    paired: Sequence[str] = ()  # the baselines in which each network belongs to one trained network
    contrasted: Sequence[str] = ()  # the user's baselines
    step_zero: int = 0  # these three are as in `Subjects`
    provisional: str = ""
    doubt: str = ""
    unfair: Mapping[str, str] = field(default_factory=dict)  # by baseline: why a difference from it shows nothing

    @property
    def reference(self) -> str:
        """The baseline that the verdicts compare with."""
        return START if START in self.paired else TWINS

    def provisional_if(self, *, credited: bool) -> str:
        """Why a verdict is not yet safe; or empty. `credited` says that it gives training the credit for a change."""
        if credited and self.reference == TWINS:
            return self.doubt or self.provisional
        return self.doubt

    def lacks_spread(self, baseline: str, networks: int) -> bool:
        """Whether it is a user's baseline of one network. The twins' spread then stands in for its own."""
        return baseline in self.contrasted and baseline not in self.paired and networks == 1

    def allowed(self, contrast: Contrast, baseline: str, doubt: str) -> Contrast:
        """The contrast, without its verdict if the data are in `doubt`, or if it rests on an unfair baseline."""
        if contrast.verdict in ("higher", "lower"):
            doubt = doubt or self.unfair.get(baseline, "")
        return replace(contrast, verdict="inconclusive", reason=doubt) if doubt else contrast
