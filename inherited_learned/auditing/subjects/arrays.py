"""The subjects of an audit of states that were computed or recorded elsewhere."""

from functools import partial
from typing import Any

import numpy as np

from inherited_learned.auditing.baselines.baseline import START, TRAINED, TWINS
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.subjects.further import as_networks, further_members
from inherited_learned.auditing.subjects.subjects import NAMES, ONE_TWIN, Subjects
from inherited_learned.auditing.targets import shared_mask
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.networks.arrays import checked_states, flat, misfit
from inherited_learned.networks.network import Network, Recorded
from inherited_learned.networks.padding import require_unpadded

_FROM_A_FACTORY = 8  # networks of a baseline


def array_subjects(trained: Any, untrained: Any, start: Any, plan: Plan) -> Subjects:
    """From the arguments of `audit_states`."""
    episodes = plan.episodes
    seeds = _states(trained, episodes, "trained")
    scored = [target.scored for target in plan.targets] + [shared_mask(episodes, plan.options)] * len(plan.statistics)
    require_unpadded(seeds, episodes, np.any(scored or [shared_mask(episodes, plan.options)], axis=0))
    starts = [] if start is None else _states(start, episodes, "start")
    if starts and len(starts) != len(seeds):
        raise InputError(f"start= has {len(starts)} networks and trained has {len(seeds)}. Give one start for each.")
    twins = starts if starts and untrained is None else _states(untrained, episodes, "untrained")
    for index, twin in enumerate(twins if twins is not starts else ()):
        if any(np.array_equal(twin, other) for other in twins[:index]):
            raise InputError(f"Untrained network {index} repeats an earlier one. Give each its own seed, or drop it.")
        if any(np.array_equal(twin, other) for other in seeds):
            raise InputError(
                f"Untrained network {index} has the same states as a trained one. Record them from a network that was "
                "never trained: a state dict that is kept without a copy goes on changing."
            )
    notes = ["There are no lesions, since states alone cannot be run again."]
    if len(widths := {states.shape[1] for states in (*seeds, *twins, *starts)}) > 1:
        notes.append(
            f"The networks have from {min(widths)} to {max(widths)} units, and more units alone can score more."
        )
    if any(map(np.array_equal, starts, seeds)):
        notes.append("The start has the trained states: was the network trained, and were they recorded before that?")
    return Subjects(
        description=f"the given states ({seeds[0].shape[1]} units)",
        trained=_networks(seeds, TRAINED),
        twins=_networks(twins, TWINS),
        starts=_networks(starts, START),
        twin_origin="given as arrays",
        further=as_networks(further_members(plan, seeds, _FROM_A_FACTORY, None), partial(recorded, episodes), plan),
        provisional=ONE_TWIN if len(twins) == 1 else "",
        notes=notes,
    )


def recorded(episodes: Episodes, value: Any, words: str) -> Network:
    """One network's states, in any of the usual layouts."""
    if (states := flat(value, episodes, axes=2)) is None:
        raise misfit(words.capitalize(), value, episodes, ", units")
    return Recorded(words, partial(np.asarray, checked_states(states, episodes, f"The states of {words}")))


def _networks(states: list[np.ndarray], rung: str) -> list[Network]:
    return [Recorded(f"{NAMES[rung]} {number}", partial(np.asarray, each)) for number, each in enumerate(states)]


def _states(value: Any, episodes: Episodes, stage: str) -> list[np.ndarray]:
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
