"""What could be known of a label, divided into what was inherited, what was learned and what is left."""

from collections.abc import Sequence

from inherited_learned.auditing.contrast import Estimate
from inherited_learned.auditing.measures.decoding.evidence import Comparison, Evidence
from inherited_learned.auditing.report.records import Shares


def shares_of(evidence: Evidence, main: Comparison, ceiling: Sequence[int], smallest: float) -> Shares | None:
    """None if the ceiling found nothing that matters, or if a network passes it, so that it is plainly too low."""
    could = evidence.level(ceiling)
    highest = max(float(evidence.scores[each].mean()) for each in (main.trained, main.untrained))
    if not could.low > smallest or highest > could.value + smallest:
        return None
    inherited = evidence.share(Comparison(ceiling, main.untrained, main.like))
    held, gain = evidence.share(Comparison(ceiling, main.trained)), evidence.gain(main)
    learned = held.value - inherited.value
    below, above = (gain.value - gain.low) / could.value, (gain.high - gain.value) / could.value
    return Shares(
        inherited=inherited,
        learned=Estimate(learned, learned - below, learned + above).clipped(-1, 1),
        left=Estimate(1 - held.value, 1 - held.high, 1 - held.low),
    )
