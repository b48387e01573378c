"""`audit_states`: the audit of states that were computed or recorded elsewhere."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from inherited_learned.auditing.baselines.baseline import Baseline
from inherited_learned.auditing.cache import Cache
from inherited_learned.auditing.engine import Audit
from inherited_learned.auditing.grids import ONLY_CHECKPOINT, audit_grid, require_few_cells
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.subjects.arrays import array_subjects
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.training.loop import one_thread


def audit_states(trained: Any, untrained: Any, episodes: Episodes, *, start: Any = None, **options: Any) -> Any:
    """Audit arrays of states, as `audit` does a network, without the lesions.

    Args:
        trained: one network's states, or a list of several networks'. One network's are `(steps, units)`,
            `(episodes, time, units)`, or a list with `(time, units)` for each episode. For several layers, give a dict
            of such states by layer, or a list with one such dict for each network.
        untrained: likewise, of networks that were never trained. Give several. With `start`, it may be None.
        episodes: the episodes in which the states were recorded, with the labels to look for.
        start: the states of each trained network's own weights from before training.
        **options: those of `Options`.

    Returns:
        A `Report`, with a verdict for each label; or for several layers a `ReportGrid`, as from `audit_many`.

    Examples:
        >>> twins = [states_of(Network()) for _ in range(8)]
        >>> il.audit_states(states_of(model), twins, episodes, labels=["position"]).verdicts
        {'position': 'both'}
    """
    plan = Plan.of(episodes, Options.of(options, ("start",)))
    if (layers := _layers_in(trained)) is None:
        with one_thread():
            return Audit(plan, array_subjects(trained, untrained, start, plan), Cache(plan.options.cache)).report()
    require_few_cells(len(layers), 1)
    by_layer = {}
    for layer in layers:
        try:
            twins, starts = _of_layer(untrained, layer, "untrained"), _of_layer(start, layer, "start")
            own = replace(plan, options=plan.options.but(baselines=_baselines_of(plan.options.baselines, layer)))
            by_layer[str(layer)] = array_subjects(_of_layer(trained, layer, "trained"), twins, starts, own)
        except InputError as error:
            raise InputError(f"Layer {layer!r}: {error}") from None
    with one_thread():
        return audit_grid(plan, len(layers), [ONLY_CHECKPOINT], lambda _: by_layer)


def _layers_in(states: Any) -> list[Any] | None:
    first = states[0] if isinstance(states, list | tuple) and states else states
    return list(first) if isinstance(first, Mapping) and first else None


def _of_layer(states: Any, layer: Any, name: str) -> Any:
    if states is None:
        return None
    networks = states if isinstance(states, list | tuple) else [states]
    if not all(isinstance(each, Mapping) and layer in each for each in networks):
        raise InputError(f"{name} lacks this layer. Give a dict with the same layers as trained has.")
    return [each[layer] for each in networks] if networks is states else states[layer]


def _baselines_of(baselines: Mapping[str, Any], layer: Any) -> dict[str, Any]:
    """One that is not given by layer serves for them all."""
    found = dict(baselines)
    for name, given in baselines.items():
        if isinstance(given, Baseline) and _layers_in(given.members):
            found[name] = replace(given, members=_of_layer(given.members, layer, f"Baseline {name!r}"))
        elif _layers_in(given):
            found[name] = _of_layer(given, layer, f"Baseline {name!r}")
    return found
