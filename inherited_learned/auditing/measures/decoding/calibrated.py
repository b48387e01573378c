"""The range of data on which the verdicts' error rates were measured, by `benchmarks.calibration`."""

from collections.abc import Sequence

from inherited_learned.auditing.targets import Target

UNITS = (8, 768)
FEWEST_ROWS_A_UNIT = 0.5
MOST_ROWS = 1_000_000


def beyond_calibration(targets: Sequence[Target], units: int) -> list[str]:
    """A note that says where an audit lies outside that range, or none. A row is a step at which a label is scored."""
    rows = {repr(target.name): int(target.scored.sum()) for target in targets}
    few = [name for name, count in rows.items() if count < FEWEST_ROWS_A_UNIT * units]
    many = [name for name, count in rows.items() if count > MOST_ROWS]
    ways = []
    if not UNITS[0] <= units <= UNITS[1]:
        ways.append(f"the layer has {units:,} units")
    if few:
        ways.append(f"there are fewer steps for {', '.join(few)}, so treat any verdict there with care")
    if many:
        ways.append(f"there are more steps for {', '.join(many)}, which should do no harm")
    if not (ways and targets):
        return []
    return [
        f"This audit is outside the range in which the verdicts were calibrated ({UNITS[0]} to {UNITS[1]} units, and "
        f"from {FEWEST_ROWS_A_UNIT} scored steps for each up to {MOST_ROWS:,} in all): {'; '.join(ways)}."
    ]
