"""The engine's loop over several layers and checkpoints, with `alpha` shared among all their verdicts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from inherited_learned.auditing.baselines.altered import MATCHED
from inherited_learned.auditing.cache import Cache
from inherited_learned.auditing.engine import Audit
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.progress import progress
from inherited_learned.auditing.report.grid import ReportGrid
from inherited_learned.auditing.report.records import Cell
from inherited_learned.auditing.report.report import Report
from inherited_learned.auditing.subjects.subjects import Subjects
from inherited_learned.errors import InputError
from inherited_learned.networks.arrays import NotFinite

MOST_CELLS = 1000  # layers × checkpoints
ONLY_CHECKPOINT = "trained"  # stands for the checkpoint where none are given


def require_few_cells(layers: int, checkpoints: int) -> None:
    """Refuse a grid that would take days."""
    if (count := layers * checkpoints) > MOST_CELLS:
        raise InputError(f"That makes {count:,} layers × checkpoints, and the limit is {MOST_CELLS:,}. Give fewer.")


def audit_grid(
    plan: Plan,
    layers: int,
    steps: Sequence[Any],
    subjects_at: Callable[[Any], Mapping[str, Subjects]],
    left_out: Mapping[Any, str] | None = None,
) -> ReportGrid:
    """`subjects_at(step)` gives each layer's. What two cells share, such as their twins, is measured once."""
    count, left_out = layers * len(steps), dict(left_out or {})
    options, reports = plan.options.but(alpha=plan.options.alpha / count, progress=False), dict[Cell, Report]()
    cache = Cache(plan.options.cache, keeps_states=True)
    with progress(count, shown=plan.options.progress) as tick:
        for step in reversed(steps):  # the swaps and lesions are made at the last that is sound
            by_layer = subjects_at(step)
            if reports and MATCHED not in options.baselines:  # by default the matched twins, too, are only made there
                by_layer = {layer: subjects.without(MATCHED) for layer, subjects in by_layer.items()}
            try:
                for subjects in by_layer.values():
                    for network in subjects.trained:
                        cache.states(network, plan.episodes)
            except NotFinite as error:
                if len(left_out.keys() & steps) == len(steps) - 1:
                    raise
                left_out[step] = str(error)
                continue
            own = replace(plan, options=options.without_edits() if reports else options)
            for layer, subjects in by_layer.items():
                tick(f"layer {layer!r}" + (f" at checkpoint {step}" if len(steps) > 1 else ""))
                reports[Cell(layer, step)] = Audit(own, subjects, cache).report()
    in_order = {cell: report for step in steps for cell, report in reports.items() if cell.checkpoint is step}
    return ReportGrid(in_order, plan.options.alpha, left_out)
