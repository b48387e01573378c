"""`audit_many`: where in a network, and when in its training, was a structure learned?"""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from itertools import pairwise
from typing import Any

from torch import nn

from inherited_learned.auditing.checkpoints import checkpoints_of, weights_of
from inherited_learned.auditing.contents import registered_tensors, span
from inherited_learned.auditing.copying import restored
from inherited_learned.auditing.engine import Audit
from inherited_learned.auditing.ladder import Source
from inherited_learned.auditing.modules import ModelOptions, Modules, as_modules
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.progress import progress
from inherited_learned.auditing.report.grid import ReportGrid
from inherited_learned.auditing.report.records import Cell
from inherited_learned.auditing.report.report import Report
from inherited_learned.auditing.saved_states import SavedStates, saved_states
from inherited_learned.auditing.step_zero import with_weights
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.training.loop import one_thread

MOST_CELLS = 1000  # layers × checkpoints
TRAINED = "trained"  # stands for the checkpoint where none are given
_CHANGE_WITH_TRAINING = ("trained", "encoder_trained", "encoder_only")
_OF_THE_ENCODER = ("encoder_untrained", "encoder_trained")


def audit_many(
    model: nn.Module | Sequence[nn.Module],
    episodes: Episodes,
    *,
    layers: Sequence[str] | None = None,
    checkpoints: Any = None,
    **options: Any,
) -> ReportGrid:
    """Audit each layer at each checkpoint, against the same twins, with `alpha` shared among all the verdicts.

    Args:
        model: a trained module, or a list of them. With checkpoints it only gives the architecture.
        episodes: the inputs to run it on, and the labels to look for.
        layers: names, as `audit` takes one, in order of depth. By default, the only recurrent layer.
        checkpoints: `{step: weights}`, each a state dict, a module or a path; or a folder or pattern of such files.
        **options: those of `audit`. `start` may also be one of the steps. There is no conditional gain unless it is
            asked for. Lesions are made only if `score`, `evaluate` or `lesion_controls` is given, at the last
            checkpoint.

    Returns:
        A `ReportGrid`, with a verdict for each layer, checkpoint and label.

    Examples:
        >>> saved = {0: start, 200: model.state_dict()}
        >>> grid = il.audit_many(model, episodes, checkpoints=saved, start=0, untrained=Network, labels=["position"])
        >>> grid.verdicts
        {('rnn', 0, 'position'): 'inherited', ('rnn', 200, 'position'): 'both'}
    """
    if "layer" in options:
        raise InputError("audit_many takes a list of layers: write layers=[...] in place of layer=.")
    given = {field.name: options.pop(field.name) for field in fields(ModelOptions) if field.name in options}
    defaults = {"conditional": False} | ({} if given.get("score") or given.get("evaluate") else {"lesion_controls": 0})
    plan, originals, names = Plan.of(episodes, defaults | options), as_modules(model), _layer_names(layers)
    entries = {TRAINED: None} if checkpoints is None else checkpoints_of(checkpoints)
    if (count := len(names) * len(entries)) > MOST_CELLS:
        raise InputError(f"That makes {count:,} layers × checkpoints, and the limit is {MOST_CELLS:,}. Give fewer.")
    with one_thread(), restored(originals):
        if checkpoints is not None:
            given["start"] = _start(given.get("start"), entries)
            originals = [_last_checkpoint(originals, entries)]
        modules = Modules.of(originals, names, plan, ModelOptions(**given))

        def models_at(step: Any) -> list[nn.Module]:
            return modules.models if checkpoints is None else [_network_at(modules.models[0], entries[step], step)]

        with saved_states(modules) as saved:
            reports = dict(_reports(plan, modules, saved, list(entries), models_at))
    return ReportGrid(reports, alpha=float(plan.options.alpha))


def _reports(
    plan: Plan, modules: Modules, saved: SavedStates, steps: list[Any], models_at: Callable[[Any], list[nn.Module]]
) -> Iterator[tuple[Cell, Report]]:
    count = len(steps) * len(modules.layers)
    options = replace(plan.options, alpha=plan.options.alpha / count, progress=False)
    kept: dict[tuple[Any, ...], Any] = {}
    with progress(count, shown=plan.options.progress) as tick:
        for step in steps:
            models = models_at(step)
            halfway = modules.halfway(models)
            own = replace(plan, options=options if step is steps[-1] else replace(options, lesion_controls=0))
            for layer in modules.layers:
                tick(f"layer {layer!r}" + (f" at checkpoint {step}" if len(steps) > 1 else ""))
                audit = Audit(own, modules.subjects(layer, models, halfway, saved.replay))
                yield Cell(layer, step), _report_sharing(audit, Cell(layer, step), kept)
            saved.forget([*models, *halfway])


def _report_sharing(audit: Audit, cell: Cell, kept: dict[tuple[Any, ...], Any]) -> Report:
    """The audit's report. What other cells have measured on the same features and split is not measured again."""
    screened = audit.ladder.screened
    splits = [screened.split, *(split for _, split in screened.labels.values())]
    digest = hashlib.sha256(b"".join(split.unit.tobytes() + split.fold.tobytes() for split in splits)).digest()

    def features_of(source: Source) -> tuple[Any, ...]:
        any_layer = source.rung in ("chance", *audit.plan.baselines, *_OF_THE_ENCODER)
        step = cell.checkpoint if source.rung in _CHANGE_WITH_TRAINING else None
        return digest, source, None if any_layer else cell.layer, step

    stores: list[Any] = [audit.store, audit.views, audit.measured]
    keys = [
        (store, source, (at, *features_of(source)))
        for at, store in enumerate(stores)
        for source in audit.ladder.sources
    ]
    for store, source, key in keys:
        if key in kept:
            store[source] = kept[key]
    report = audit.report()
    kept |= {key: store[source] for store, source, key in keys if source in store and source.rung != "trained"}
    return report


def _layer_names(layers: Sequence[str] | None) -> list[str | None]:
    if layers is None or isinstance(layers, str):
        return [layers]
    if not (names := list[str | None](layers)) or len(set(map(str, names))) < len(names):
        raise InputError("layers= takes a list of one or more names, each once.")
    return names


def _start(start: Any, entries: Mapping[Any, Any]) -> Any:
    """The user's `start`, with a step replaced by that checkpoint's weights."""
    if start is None or isinstance(start, nn.Module | Mapping | list | tuple) or callable(start):
        return start
    if start not in entries:
        raise InputError(f"start={start!r} is none of the checkpoints, whose steps are {list(entries)}.")
    return weights_of(entries[start], start)


def _network_at(model: nn.Module, entry: Any, step: Any) -> nn.Module:
    return with_weights(model, weights_of(entry, step), f"Checkpoint {step}")


def _last_checkpoint(models: Sequence[nn.Module], entries: Mapping[Any, Any]) -> nn.Module:
    """All are loaded on the way, so that a bad one is found before any work."""
    if len(models) > 1:
        raise InputError("checkpoints= are those of one network. Call audit_many once for each seed.")
    held = {step: weights_of(each, step) for step, each in entries.items() if isinstance(each, nn.Module | Mapping)}
    for (first, before), (second, after) in pairwise(held.items()):
        weights = [name for name in registered_tensors(models[0]) if name in before and name in after]
        if weights and all(span(before[name]) == span(after[name]) for name in weights):
            raise InputError(
                f"Checkpoints {first} and {second} share their memory, so training changed both. Save each with "
                "copy.deepcopy(model.state_dict())."
            )
    for step, entry in entries.items():
        network = _network_at(models[0], entry, step)
    return network
