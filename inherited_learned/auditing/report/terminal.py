"""An audit as plain text, for a terminal or a log."""

import shutil
import textwrap
from collections.abc import Mapping, Sequence

from inherited_learned.auditing.report.lesions import lesion_name, lesion_reading
from inherited_learned.auditing.report.records import Cell, Finding, Results, StatisticResult
from inherited_learned.auditing.report.statistics import figure, statistic_lines
from inherited_learned.auditing.report.text import (
    caveats,
    counted,
    division,
    level_of,
    number,
    rung_words,
    sentence,
    shown_rungs,
    with_interval,
)
from inherited_learned.auditing.report.uses import unlearned, use_of

_BAR = 20


def terminal_text(report: Results) -> str:
    """Wrapped to the terminal's width."""
    setup, findings, lesions = report.setup, list(report.findings.values()), report.lesions
    sizes = f"{counted(setup.episodes, 'episode')}, {counted(setup.steps, 'step')}, {counted(setup.twins, 'twin')}."
    if findings:
        sizes += (
            f" Intervals are {level_of(setup, len(findings))}, and the smallest effect is {setup.smallest_effect:g}."
        )
    lines = _wrapped(setup.title) + _wrapped(sizes)
    lines += [line for warning in unlearned(report) for line in _wrapped(warning)]
    for finding in findings:
        lines += ["", *_wrapped(f"{finding.label}: {finding.verdict}{' (provisional)' if finding.provisional else ''}")]
        lines += _wrapped(sentence(finding), "  ")
        for remark in caveats(finding, setup):
            lines += _wrapped(remark, "  - ")
        for name, rung in shown_rungs(finding.rungs, setup).items():
            bar = ("#" * round(_BAR * rung.score.value)).ljust(_BAR, ".")
            lines.append(f"    {_printable(rung_words(name, setup)):<28}{bar}  {with_interval(rung.score)}")
    lines += statistic_lines(report.statistics, _wrapped) + statistic_lines(report.measures, _wrapped, "measure")
    if setup.swaps:
        lines += ["", "Does the network use it?"]
        lines += [line for finding in findings for line in _wrapped(use_of(finding, setup), "  - ")]
    if lesions:
        intact, lost = number(lesions[0].intact, 3), number(lesions[0].without_states, 3, signed=True)
        which = " (network 0)" if setup.trained > 1 else ""
        scale = f"Intact{which} it is {intact}; holding the states at their mean changes it by {lost}."
        lines += [
            "",
            *_wrapped(f"Lesions, whose harm does not show what is used: the change in {setup.measure}. {scale}"),
        ]
    for lesion in lesions:
        name = lesion_name(lesion, setup)
        controls = number(sum(lesion.controls) / len(lesion.controls), 3, signed=True)
        change = number(lesion.change.value, 3, signed=True)
        lines += _wrapped(f"{name}: {change}, controls {controls}; {lesion_reading(lesion, setup)}", "  - ")
    return "\n".join([*lines, *_notes(report.notes)])


def grid_text(reports: Mapping[Cell, Results], notes: Sequence[str]) -> str:
    """A table of layers and checkpoints for each label, and for each statistic."""
    first = next(iter(reports.values()))
    lines = [*_wrapped(first.setup.title), "Each verdict is followed by the trained value less the untrained."]
    for label in first.findings:
        lines += _map(label, {cell: _verdict_and_gain(report.findings[label]) for cell, report in reports.items()})
        for cell, report in {cell.layer: (cell, report) for cell, report in reports.items()}.values():
            lines += [
                line for remark in _further(report, label) for line in _wrapped(f"{cell.layer}: {remark}", "  - ")
            ]
    for name in first.compared:
        entries = {cell: _verdict_and_difference(report.compared[name]) for cell, report in reports.items()}
        lines += _map(f"Measure {name}" if name in first.measures else f"Statistic {name}", entries)
    return "\n".join([*lines, *_notes(notes)])


def _further(report: Results, label: str) -> list[str]:
    """What `encoder=` and the swaps found, which a map has no room for."""
    finding = report.findings[label]
    remarks = [division(finding, report.setup)] if finding.parts else []
    return [*remarks, use_of(finding, report.setup)] if report.setup.swaps else remarks


def _map(title: str, entries: Mapping[Cell, str]) -> list[str]:
    layers, steps = (list(dict.fromkeys(each)) for each in zip(*entries, strict=True))
    table = [["checkpoint", *map(_printable, layers)]]
    table += [[_printable(str(step)), *(entries[Cell(layer, step)] for layer in layers)] for step in steps]
    if len(layers) > len(steps):  # the longer way goes down the page
        table = [list(column) for column in zip(*table, strict=True)]
        table[0][0] = "layer"
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["", *_wrapped(title), *("  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in table)]


def _verdict_and_difference(result: StatisticResult) -> str:
    mark = "?" if result.provisional else ""
    return f"{result.verdict}{mark} {figure(result.difference, signed=True)}"


def _verdict_and_gain(finding: Finding) -> str:
    mark = "?" if finding.provisional else ""
    return f"{finding.verdict}{mark} {number(finding.effects.learned.value, signed=True)}"


def _notes(notes: Sequence[str]) -> list[str]:
    return ["", "Notes", *(line for note in notes for line in _wrapped(note, "  - "))] if notes else []


def _wrapped(text: str, first: str = "") -> list[str]:
    width = min(max(shutil.get_terminal_size().columns, 60), 100)
    return textwrap.wrap(_printable(text), width, initial_indent=first, subsequent_indent=" " * len(first))


def _printable(text: str) -> str:
    """A name must not be able to send the terminal commands."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)
