"""What every measure's contrasts rest on: which networks are compared, and what may keep a verdict from being given."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from inherited_learned.auditing.baselines.baseline import START, TWINS, Cohort
from inherited_learned.auditing.contrast import Contrast


@dataclass(frozen=True)
class Grounds:
    """By default, fair twins and nothing else."""

    ladder: Mapping[str, Cohort] = field(default_factory=dict)
    lost: Mapping[str, str] = field(default_factory=dict)  # by rung: why it was left out
    step_zero: int = 0  # these three are as in `Subjects`
    provisional: str = ""
    doubt: str = ""
    unfair: Mapping[str, str] = field(default_factory=dict)  # by baseline: why a difference from it shows nothing

    @property
    def reference(self) -> str:
        """The baseline that the verdicts compare with."""
        return START if START in self.ladder else TWINS

    @property
    def contrasted(self) -> list[str]:
        """The further baselines, and the references."""
        return [rung for rung, cohort in self.ladder.items() if cohort.is_contrasted]

    def cohort(self, rung: str) -> Cohort:
        """A plain one, for a rung that the ladder lacks."""
        return self.ladder.get(rung, Cohort(()))

    def candidates(self, rung: str) -> list[str]:
        """Those of which this rung is the best, as far as they could be run."""
        return [each for each in self.cohort(rung).among if each not in self.lost]

    def why_lost(self, rung: str) -> str:
        """Why there is nothing to set against the trained networks; or empty."""
        among = self.cohort(rung).among
        return self.lost[among[0]] if among and not self.candidates(rung) else self.lost.get(rung, "")

    def provisional_if(self, *, credited: bool) -> str:
        """Why a verdict is not yet safe; or empty. `credited` says that it gives training the credit for a change."""
        if credited and self.reference == TWINS:
            return self.doubt or self.provisional
        return self.doubt

    def lacks_spread(self, baseline: str, networks: int) -> bool:
        """Whether it is a user's baseline of one network. The twins' spread then stands in for its own."""
        cohort = self.cohort(baseline)
        return cohort.is_contrasted and networks == 1 and not (cohort.paired or cohort.is_features)

    def allowed(self, contrast: Contrast, baseline: str, doubt: str) -> Contrast:
        """The contrast, without its verdict if the data are in `doubt`, or if it rests on an unfair baseline."""
        if contrast.verdict in ("higher", "lower"):
            doubt = doubt or self.unfair.get(baseline, "")
        return replace(contrast, verdict="inconclusive", reason=doubt) if doubt else contrast
