"""`audit_many`: where in a network, and when in its training, was a structure learned?"""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from torch import nn
from torch.nn.parameter import is_lazy

from inherited_learned.auditing.defaults import with_defaults
from inherited_learned.auditing.grids import ONLY_CHECKPOINT, audit_grid, require_few_cells
from inherited_learned.auditing.options import ModelOptions, split_options
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.report.grid import ReportGrid
from inherited_learned.auditing.subjects.modules import Modules, as_modules
from inherited_learned.auditing.subjects.subjects import Subjects
from inherited_learned.auditing.subjects.whole import as_list, is_whole, whole_subjects, with_other_trained
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.networks.torch.checkpoints import checkpoints_of, state_dict_of
from inherited_learned.networks.torch.contents import registered_tensors, span
from inherited_learned.networks.torch.copying import restored
from inherited_learned.networks.torch.twins.step_zero import with_weights
from inherited_learned.training.loop import one_thread

_WHOLE = "states"  # stands for the layer of a network that says for itself what its states are


def audit_many(
    model: Any,
    episodes: Episodes,
    *,
    layers: Sequence[str] | None = None,
    checkpoints: Any = None,
    **options: Any,
) -> ReportGrid:
    """Audit each layer at each checkpoint, against the same twins, with `alpha` shared among all the verdicts.

    Args:
        model: as in `audit`. With checkpoints it only gives the architecture.
        episodes: the inputs to run it on, and the labels to look for.
        layers: names, as `audit` takes one, in order of depth. By default, the only recurrent layer.
        checkpoints: `{step: weights}`, each a state dict, a module or a path; or a folder or pattern of such files.
            For an object with `trace`, each is such an object. One that holds NaN is named, and left out.
        **options: those of `audit`. `start` may also be one of the steps. There is no conditional gain unless it is
            asked for. Swaps and lesions are made only if `score`, `evaluate` or `lesion_controls` is given, and only at
            the last checkpoint. `swaps=True` asks for the swaps alone. The baseline `matched` is at the last checkpoint
            too, unless you name it in `baselines`.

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
    if _layer_names(layers) == [_WHOLE] and any(is_whole(each, None, ModelOptions()) for each in as_list(model)):
        layers = None
    episodes, keywords = with_defaults(model, episodes, options | {"layers": layers})
    names = _layer_names(keywords.pop("layer", None) or keywords.get("layers"))
    keywords.pop("layers", None)
    defaults: dict[str, Any] = {"conditional": False}
    if not (options.get("score") or options.get("evaluate")):
        defaults["lesion_controls"] = 0
    of_audit, of_model = split_options(defaults | keywords, ("layers", "checkpoints"))
    plan, models = Plan.of(episodes, of_audit), as_list(model)
    entries = {} if checkpoints is None else checkpoints_of(checkpoints)
    require_few_cells(len(names), len(entries) or 1)
    if entries and len(models) > 1:
        raise InputError("checkpoints= are those of one network. Call audit_many once for each seed.")
    if models and is_whole(models[0], names[0], of_model):
        with one_thread():
            return _of_whole_networks(models, entries, plan, of_model)
    originals = as_modules(model)
    with one_thread(), restored(originals):
        return _of_modules(originals, names, entries, plan, of_model)


def _of_modules(
    models: list[nn.Module], layers: list[str | None], entries: Mapping[Any, Any], plan: Plan, options: ModelOptions
) -> ReportGrid:
    if not entries:
        modules = Modules.of(models, layers, plan, options)
        return audit_grid(plan, len(layers), [ONLY_CHECKPOINT], lambda _: modules.subjects(modules.models))
    notes: list[str] = []
    options = options.but(start=_start(options.start, entries, models[0], notes))
    last, left_out = _last_checkpoint(models[0], entries, notes)
    modules = Modules.of([last], layers, plan, options)
    modules = replace(modules, notes=[*modules.notes, *notes])

    def subjects_at(step: Any) -> Mapping[str, Subjects]:
        return modules.subjects([_network_at(modules.models[0], entries[step], step, [])])

    return audit_grid(plan, len(layers), [step for step in entries if step not in left_out], subjects_at, left_out)


def _of_whole_networks(models: list[Any], entries: Mapping[Any, Any], plan: Plan, options: ModelOptions) -> ReportGrid:
    def networks_at(step: Any) -> list[Any]:
        if not entries:
            return models
        return [_network_at(models[0], entries[step], step, []) if isinstance(models[0], nn.Module) else entries[step]]

    if isinstance(options.start, Hashable) and options.start in entries:
        options = options.but(start=networks_at(options.start))
    steps = list(entries) or [ONLY_CHECKPOINT]
    last = whole_subjects(networks_at(steps[-1]), plan, options)

    def subjects_at(step: Any) -> Mapping[str, Subjects]:
        return {_WHOLE: with_other_trained(last, networks_at(step), plan, options)}

    return audit_grid(plan, 1, steps, subjects_at)


def _layer_names(layers: Sequence[str] | None) -> list[str | None]:
    if layers is None or isinstance(layers, str):
        return [layers]
    if not (names := list[str | None](layers)) or len(set(map(str, names))) < len(names):
        raise InputError("layers= takes a list of one or more names, each once.")
    return names


def _start(start: Any, entries: Mapping[Any, Any], model: nn.Module, notes: list[str]) -> Any:
    """The user's `start`, with a step replaced by that checkpoint's weights."""
    if start is None or isinstance(start, nn.Module | Mapping | list | tuple) or callable(start):
        return start
    if start not in entries and isinstance(start, str | os.PathLike) and Path(start).expanduser().exists():
        return start
    if start not in entries:
        raise InputError(f"start={start!r} is none of the checkpoints, whose steps are {list(entries)}.")
    return _weights(entries[start], model, start, notes)


def _weights(entry: Any, model: nn.Module, step: Any, notes: list[str]) -> Mapping[str, Any]:
    weights = state_dict_of(entry, model, f"Checkpoint {step}", notes)
    return weights.state_dict() if isinstance(weights, nn.Module) else weights


def _network_at(model: nn.Module, entry: Any, step: Any, notes: list[str]) -> nn.Module:
    return with_weights(model, _weights(entry, model, step, notes), f"Checkpoint {step}")


def _last_checkpoint(
    model: nn.Module, entries: Mapping[Any, Any], notes: list[str]
) -> tuple[nn.Module, dict[Any, str]]:
    """The last that is sound, and why any is not. All are loaded, so that a bad one is found before any work."""
    in_memory = {step: each for step, each in entries.items() if isinstance(each, nn.Module | Mapping)}
    held = {step: _weights(each, model, step, notes) for step, each in in_memory.items()}
    for (first, before), (second, after) in pairwise(held.items()):
        weights = [name for name in registered_tensors(model) if name in before and name in after]
        if weights and all(span(before[name]) == span(after[name]) for name in weights):
            raise InputError(
                f"Checkpoints {first} and {second} share their memory, so training changed both. Save each with "
                "copy.deepcopy(model.state_dict())."
            )
    last, left_out = None, {}
    for step, entry in entries.items():
        network = _network_at(model, entry, step, notes)
        if lost := [name for name, each in network.named_parameters() if not is_lazy(each) and each.isnan().any()]:
            left_out[step] = f"its {lost[0]} holds NaN."
        else:
            last = network
    if last is None:
        raise InputError("The weights of every checkpoint hold NaN. Give some from before training diverged.")
    return last, left_out
