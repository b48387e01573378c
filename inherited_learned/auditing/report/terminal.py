"""An audit as plain text, for a terminal or a log."""

import shutil
import textwrap
from collections.abc import Sequence

from inherited_learned.auditing.report.lesions import lesion_name, lesion_reading, use_of
from inherited_learned.auditing.report.records import Finding, LesionEffect, Setup
from inherited_learned.auditing.report.text import (
    RUNGS,
    caveats,
    counted,
    level_of,
    number,
    sentence,
    with_interval,
)

_BAR = 20


def terminal_text(
    setup: Setup, findings: Sequence[Finding], lesions: Sequence[LesionEffect], notes: Sequence[str]
) -> str:
    """Wrapped to the terminal's width."""
    width = min(max(shutil.get_terminal_size().columns, 60), 100)

    def wrapped(text: str, first: str = "") -> list[str]:
        return textwrap.wrap(_printable(text), width, initial_indent=first, subsequent_indent=" " * len(first))

    lines = wrapped(setup.title) + wrapped(
        f"{counted(setup.episodes, 'episode')}, {counted(setup.steps, 'step')}, {counted(setup.twins, 'twin')}. "
        f"Intervals are {level_of(setup, len(findings))}, and the smallest effect is {setup.smallest_effect:g}."
    )
    for finding in findings:
        lines += ["", *wrapped(f"{finding.label}: {finding.verdict}{' (provisional)' if finding.provisional else ''}")]
        lines += wrapped(sentence(finding), "  ")
        for remark in caveats(finding, setup):
            lines += wrapped(remark, "  - ")
        for name, rung in finding.rungs.items():
            if name != "chance":
                bar = ("#" * round(_BAR * rung.score.value)).ljust(_BAR, ".")
                lines.append(f"    {_printable(RUNGS.get(name, name)):<26}{bar}  {with_interval(rung.score)}")
    if lesions:
        intact, lost = number(lesions[0].intact, 3), number(lesions[0].without_states, 3, signed=True)
        which = " (network 0)" if setup.trained > 1 else ""
        lines += ["", "Does the network use it?"]
        lines += [line for finding in findings for line in wrapped(use_of(finding, lesions, setup), "  - ")]
        scale = f"Intact{which} it is {intact}; holding the states at their mean changes it by {lost}."
        lines += ["", *wrapped(f"Lesions: the change in {setup.measure}. {scale}")]
    for lesion in lesions:
        name = lesion_name(lesion, setup)
        controls = number(sum(lesion.controls) / len(lesion.controls), 3, signed=True)
        change = number(lesion.change.value, 3, signed=True)
        lines += wrapped(f"{name}: {change}, controls {controls}; {lesion_reading(lesion, setup)}", "  - ")
    if notes:
        lines += ["", "Notes"]
    for note in notes:
        lines += wrapped(note, "  - ")
    return "\n".join(lines)


def _printable(text: str) -> str:
    """A name must not be able to send the terminal commands."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)
