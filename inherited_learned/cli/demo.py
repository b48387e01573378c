"""`demo`: train a small network on a simulated task, audit it, and explain the result."""

from collections.abc import Sequence

from inherited_learned.cli.common import read_options
from inherited_learned.errors import InputError

_TASK = """\
A simulated task: a network sees {steps} random numbers, and one of the first few is flagged.
At every step it must give the current number and the flagged one.
Training a GRU of {units} units, and then auditing it...
"""
_METHOD = """\
A linear probe reads each number from the network's states, on episodes that it has not seen.
Its score runs from 0 (chance) to 1 (perfect). The audit also probes the network as it was before training.
"""
_MORAL = """
A high score after training does not show what a network has learned. Only the rise above the untrained score does.
Wrote {path}, which has the intervals, the figures, and how we tested whether the network uses each number."""


def main(words: Sequence[str]) -> int:
    """Print the two verdicts, and save the whole report."""
    from inherited_learned.auditing.report.forms import checked_path
    from inherited_learned.cli.demo_study import STEPS, UNITS, run_demo

    options = read_options(words, out="demo.html", seed="0")
    if not options["seed"].isdecimal():
        raise InputError(f"seed must be a whole number, 0 or more, not {options['seed']!r}.")
    path = checked_path(options["out"])
    print(_TASK.format(steps=STEPS, units=UNITS), flush=True)
    report = run_demo(int(options["seed"]))
    print(_METHOD)
    print(f"  {'':<16}{'before':>8}{'after':>8}   {'verdict':<14}used")
    for label, finding in report.findings.items():
        before, after = (finding.rungs[rung].score.value for rung in ("start", "trained"))
        print(f"  {label:<16}{before:>8.2f}{after:>8.2f}   {finding.verdict:<14}{finding.use.verdict}")
    print(_MORAL.format(path=report.save(path)))
    return 0
