"""`audit_states`: the audit of states that were computed or recorded elsewhere."""

from functools import partial
from typing import Any

import numpy as np

from inherited_learned.auditing.arrays import checked_states, flat, misfit
from inherited_learned.auditing.engine import run_audit
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.report.report import Report
from inherited_learned.auditing.subjects import Subjects
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.training.loop import one_thread

_ONE_TWIN = "There is one untrained network, so the spread between initialisations is unknown. Pass several."


def audit_states(trained: Any, untrained: Any, episodes: Episodes, *, start: Any = None, **options: Any) -> Report:
    """Audit arrays of states, as `audit` does a network, without the lesions.

    Args:
        trained: one network's states, or a list of several networks'. One network's are `(steps, units)`,
            `(episodes, time, units)`, or a list with `(time, units)` for each episode.
        untrained: likewise, of networks that were never trained. Give several. With `start`, it may be None.
        episodes: the episodes in which the states were recorded, with the labels to look for.
        start: the states of each trained network's own weights from before training.
        **options: those of `Options`.

    Returns:
        A `Report`, with a verdict for each label.

    Examples:
        >>> twins = [states_of(Network()) for _ in range(8)]
        >>> il.audit_states(states_of(model), twins, episodes, labels=["position"]).verdicts
        {'position': 'both'}
    """
    plan = Plan.of(episodes, options)
    seeds = _networks(trained, episodes, "trained")
    starts = [] if start is None else _networks(start, episodes, "start")
    if starts and len(starts) != len(seeds):
        raise InputError(f"start= has {len(starts)} networks and trained has {len(seeds)}. Give one start for each.")
    twins = starts if starts and untrained is None else _networks(untrained, episodes, "untrained")
    for index, twin in enumerate(twins):
        if twins is not starts and any(np.array_equal(twin, other) for other in twins[:index]):
            raise InputError(f"Untrained network {index} repeats an earlier one. Give each its own seed, or drop it.")
    notes = ["There are no lesions, since states alone cannot be run again."]
    if len(widths := {states.shape[1] for states in (*seeds, *twins, *starts)}) > 1:
        notes.append(
            f"The networks have from {min(widths)} to {max(widths)} units, and more units alone can score more."
        )
    own = [partial(np.asarray, states) for states in starts]
    subjects = Subjects(
        description=f"the given states ({seeds[0].shape[1]} units)",
        trained=[partial(np.asarray, states) for states in seeds],
        twins=own if twins is starts else [partial(np.asarray, states) for states in twins],
        starts=own,
        twin_origin="given as arrays",
        provisional=_ONE_TWIN if len(twins) == 1 else "",
        notes=notes,
    )
    with one_thread():
        return run_audit(plan, subjects)


def _networks(value: Any, episodes: Episodes, stage: str) -> list[np.ndarray]:
    found = [flat(value, episodes, axes=2)]
    if found[0] is None and (isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 2) and len(value):
        found = [flat(entry, episodes, axes=2) for entry in value]
    networks = [states for states in found if states is not None]
    if len(networks) < len(found):
        bad = [index for index, states in enumerate(found) if states is None]
        # Name the entry only if the list is plainly one of networks.
        if networks or (isinstance(value, list | tuple) and value and np.ndim(value[0][:1]) > 2):
            raise misfit(f"{stage}[{bad[0]}]", value[bad[0]], episodes, ", units")
        raise misfit(stage, value, episodes, ", units")
    return [checked_states(states, episodes, f"The states of {stage} network {i}") for i, states in enumerate(networks)]
