"""One verdict for each claim of the two papers, by one rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from inherited_learned.papers.comparisons import FEWEST_SEEDS
from inherited_learned.reports.cells import DECIMAL, Cell, Table, cell_of, described, number
from inherited_learned.reports.estimates import interval_of
from inherited_learned.reports.results import Missing, Results, Sample, is_share_of_folds

TOLERANCE = 0.25
VERDICTS = REPRODUCED, IN_DIRECTION, NOT_REPRODUCED, NOT_TESTABLE = (
    "reproduced",
    "reproduced in direction",
    "not reproduced",
    "not testable",
)
RULE = (
    "Each claim is turned into one quantity, which must lie on one side of a *bound*; the column 'Holds if' gives "
    "both. The bound is usually the value that means no effect. For a claim about most of something it is one half. "
    "For a claim of no difference it is the size of an effect that the paper itself counts as real.",
    "- **Reproduced**: our whole 95% interval is on the claimed side, and our mean is near the paper's value. Near is "
    f"within {TOLERANCE:.0%} of the distance from the bound to that value.\n"
    "- **Reproduced in direction**: the interval is on that side, but our mean is further off, or the paper gives no "
    "value.\n"
    "- **Not reproduced**: some or all of the interval is on the other side.\n"
    "- **Not testable**: we lack what a test needs, such as the paper's participants.",
    "Intervals are Student's, over seeds or folds. Seeds share one split and one random encoding, so the intervals "
    f"leave out the spread from those. With fewer than {FEWEST_SEEDS} seeds, with shortened runs, or with only "
    "some of the folds, there is no verdict.",
    "The scorecard is not preregistered: the claims, their bounds and the rule were written down after single-seed "
    "results were known.",
    "A verdict says whether the paper's measure comes out the same, and not whether its reading is right. Several "
    "claims that hold here do not survive [the stricter controls](controls.md).",
)


@dataclass(frozen=True)
class Claim:
    """A paper's claim, as a quantity that must lie above or below `bound`."""

    where: str  # in the paper
    text: str
    quantity: str = ""
    find: Callable[[Results], Sample | Missing] | None = None  # None if it cannot be tested
    combine: Callable[..., np.ndarray] = np.asarray
    paper: float | None = None
    bound: float = 0.0
    above: bool = True
    style: str = DECIMAL
    caveat: str = ""


def verdict(claim: Claim, values: np.ndarray) -> str:
    """The claim holds if its interval clears the bound, and is reproduced if its mean is near the paper's too."""
    low, high = interval_of(values) or (values.mean(), values.mean())
    if not (low > claim.bound if claim.above else high < claim.bound):
        return NOT_REPRODUCED
    close = claim.paper is not None and abs(values.mean() - claim.paper) <= TOLERANCE * abs(claim.paper - claim.bound)
    return REPRODUCED if close else IN_DIRECTION


def _judged(claim: Claim, results: Results) -> list[Cell]:
    """Our value, its interval and the verdict."""
    paper = "" if claim.paper is None else number(claim.paper, claim.style)
    if claim.find is None:
        return [Cell(paper=paper), Cell(), Cell(NOT_TESTABLE)]
    found = claim.find(results)
    cell = cell_of(found, claim.style, paper, claim.combine)
    if isinstance(found, Missing) or cell.mean is None:
        return [cell, Cell(), Cell("" if cell.command else NOT_TESTABLE)]
    values = claim.combine(*found.values)
    cell = replace(described(found, number(cell.mean, claim.style), paper, cell.mean), sd=cell.sd)
    if len(values) < FEWEST_SEEDS or "shortened" in found.marks or any(map(is_share_of_folds, found.marks)):
        return [cell, Cell(), Cell()]
    ends = " to ".join(number(end, claim.style) for end in interval_of(values) or ()) or "no spread"
    return [cell, Cell(ends), Cell(verdict(claim, values))]


def scorecard(name: str, title: str, claims: Sequence[Claim], results: Results) -> Table:
    """A row for each claim, and a tally of the verdicts."""
    rows = []
    for claim in claims:
        holds = f"{claim.quantity} {'>' if claim.above else '<'} {number(claim.bound, claim.style)}"
        cells = [Cell(holds if claim.find else claim.quantity), *_judged(claim, results), Cell(claim.caveat)]
        rows.append((f"{claim.where}: {claim.text}", cells))
    given = [cells[3].text for _, cells in rows]
    tally = [f"{given.count(each)} {each}" for each in VERDICTS]
    if "" in given:
        tally.append(f"{given.count('')} with no verdict yet")
    columns = ("Claim", "Holds if", "Ours", "95% interval", "Verdict", "Rests on")
    return Table(name, title, columns, rows, (f"Of {len(rows)} claims: {', '.join(tally)}.",))
