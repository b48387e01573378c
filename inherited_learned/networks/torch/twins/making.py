"""The untrained networks of one audit: step-0 weights and fresh twins, each examined once and then let go."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

from torch import nn

from inherited_learned.errors import InputError
from inherited_learned.networks.torch.capture.replayer import Replayer
from inherited_learned.networks.torch.contents import listed, registered_tensors
from inherited_learned.networks.torch.memory import checksums, differing
from inherited_learned.networks.torch.twins.examiner import Build, Examined, Examiner, Fresh, kept_if_small
from inherited_learned.networks.torch.twins.fresh import FIX, Drawing, require_distinct
from inherited_learned.networks.torch.twins.normalisation import Normaliser
from inherited_learned.networks.torch.twins.resemblance import could_be_drawn
from inherited_learned.networks.torch.twins.resets import pruning_masks
from inherited_learned.networks.torch.twins.step_zero import at_step_zero, drawn_at_step_zero
from inherited_learned.networks.torch.twins.weights import Origin, TrainedWeights

_ENOUGH_GIVEN = 3  # with this many sets of step-0 weights, their own spread is used
_GENERIC = (
    "The twins are generic resets, which may not be how this network was initialised; a better initialisation can "
    f"hold what they do not. {FIX}."
)
_START_APART = (
    "The start is not one of the twins: its weights are not distributed as theirs, so it may have been pretrained. If "
    "it was not, pass it as untrained= too."
)


@dataclass(frozen=True, eq=False)
class Twins:
    """The untrained networks of one audit, and what its report must say of them."""

    models: list[Build]
    starts: list[Build]  # each trained network with its own step-0 weights; or none
    origin: str  # how they were made, in words
    kept: tuple[str, ...]  # the parts of the trained network that the fresh twins keep
    step_zero: int  # how many twins, from the first, have the user's own weights while the rest are generic
    provisional: str  # why credit for learning is not safe against these twins; or empty
    doubt: str  # why no verdict is safe, whether it gives credit or not, and against a start too; or empty
    notes: list[str]
    normaliser: Normaliser


def twins_of(
    models: Sequence[nn.Module],
    trained: TrainedWeights,
    replayers: Sequence[Replayer],
    untrained: Any,
    start: Any,
    count: int,
) -> Twins:
    """The twins that `untrained` describes, each kind tested for leaks in the layer of every replayer.

    Without `untrained`, the starts take its place, if their weights are like those of fresh twins. `models` are the
    audit's copies of the networks in `trained`. Call it, and what it returns, within `restored(trained.models)`.
    """
    model, replayer = models[0], replayers[0]
    factory, entries = _sorted_out(untrained)
    pairs = list(zip(_start_entries(start, len(models)), models, strict=False))
    start_recipes = [kept_if_small(partial(at_step_zero, entry, own, trained), model) for entry, own in pairs]
    given_recipes = [
        kept_if_small(partial(drawn_at_step_zero, entry, model, trained, replayer.seed, index), model)
        for index, entry in enumerate(entries)
    ]
    trained = trained.checked_against(start_recipes or given_recipes)
    examiner = Examiner(trained, replayers, Normaliser(replayer, trained))
    starts = [examiner.examined(each, each(), models[at], is_start=True) for at, each in enumerate(start_recipes)]
    given = [examiner.examined(each, each(), model) for each in given_recipes]
    if len(_distinct(given)) < len(given):
        raise InputError("untrained= holds the same weights twice. Give each set once.")

    fresh, notes = None, list[str]()
    if factory or len(given) < _ENOUGH_GIVEN:
        drawing = Drawing(model, trained, replayer.seed, replayer.materialise)
        step_zero = next(iter(given_recipes + start_recipes), None)
        fresh = examiner.fresh(drawing.initialisers(factory, step_zero), model, count)
    if fresh and starts and not factory and not given:
        if all(could_be_drawn(each.samples, [twin.samples for twin in fresh.tested]) for each in starts):
            given = _distinct(starts)  # several networks may have been trained from one start
            fresh = fresh if len(given) < _ENOUGH_GIVEN else None
        else:
            notes.append(_START_APART)
    if fresh:
        require_distinct([twin.sums for twin in fresh.tested], fresh.initialiser)
    return _described(models, examiner, starts, given, fresh, notes)


def _described(
    models: Sequence[nn.Module],
    examiner: Examiner,
    starts: list[Examined],
    given: list[Examined],
    fresh: Fresh | None,
    notes: list[str],
) -> Twins:
    """With what the report must say of them."""
    model, trained = models[0], examiner.trained
    tested = [*starts, *given, *(fresh.tested if fresh else ())]
    is_generic = fresh is not None and fresh.initialiser.origin is Origin.RESET
    has_step_zero = bool(given or starts)
    taken = {name for twin in tested for name in twin.taken}
    undeclared = (trained.fixed if is_generic else taken & trained.fixed) - trained.declared

    doubts = []
    if is_generic and not has_step_zero and (unverified := sorted(taken & undeclared)):
        doubts.append(
            f"The twins keep {listed(unverified)}, which need no gradient, but may have been trained and then frozen. "
            "If they never were, name them in frozen=[...]; otherwise pass untrained=."
        )
    if unmoved := sorted({name for twin in tested for name in twin.unmoved}):
        doubts.append(
            f"The untrained networks have the initial values of the running statistics {listed(unmoved)}, which are "
            "not BatchNorm's and were not estimated. Set them as your data would, or name them in frozen=[...]."
        )

    kept = trained.declared | trained.fixed if is_generic else trained.declared
    if is_generic:
        notes += _generic_notes(model, trained, draws_masks=not has_step_zero)
        taken -= {*kept, *dict(model.named_buffers())}  # these have a note already
    if kept and fresh:
        notes.append(f"The fresh twins keep these frozen parts of the trained network: {listed(sorted(kept))}.")
    if taken:
        notes.append(
            f"The twins' states depend on these tensors of the trained network, which are taken to be constants: "
            f"{listed(sorted(taken))}. If training changed one, the twins are not untrained."
        )
    if has_step_zero and any(_is_among(network, [*given, *starts]) for network in models):
        notes.append("The step-0 weights are the trained weights: was it trained, and were they saved before that?")

    origins = [f"{len(given)} with the step-0 weights"] if given else []
    if fresh:
        origins.append(f"{len(fresh.builds) if given else 'all'} {fresh.initialiser.words}")
    origin = " and ".join(origins)
    if any(twin.is_normalised for twin in tested):
        origin += ", with BatchNorm's statistics estimated on the audited inputs"
    return Twins(
        models=[twin.build for twin in given] + (fresh.builds if fresh else []),
        starts=[twin.build for twin in starts],
        origin=origin,
        kept=(*trained.frozen, *sorted(undeclared)) if fresh else (),
        step_zero=len(given) if is_generic else 0,
        provisional=_GENERIC if is_generic and not given else "",
        doubt=" ".join(doubts),
        notes=notes,
        normaliser=examiner.normaliser,
    )


def _generic_notes(model: nn.Module, trained: TrainedWeights, *, draws_masks: bool) -> list[str]:
    notes, kept = [], trained.declared | trained.fixed
    masks = [name for name in pruning_masks(model) if name not in kept] if draws_masks else []
    if masks:
        notes.append(f"Pruning may have followed training, so the twins' masks are drawn at random: {listed(masks)}.")
    if constant := [name for name, _ in model.named_buffers() if name not in {*kept, *trained.learnt, *masks}]:
        notes.append(f"The generic twins keep these buffers: {listed(constant)}.")
    return notes


def _is_among(network: nn.Module, twins: Sequence[Examined]) -> bool:
    registered = registered_tensors(network)
    sums = {name: value for name, value in checksums(network).items() if name in registered}
    return any(not differing(sums, twin.sums) for twin in twins)


def _distinct(twins: Sequence[Examined]) -> list[Examined]:
    repeats = [second for first, second in combinations(twins, 2) if not differing(first.sums, second.sums)]
    return [twin for twin in twins if twin not in repeats]


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _start_entries(start: Any, models: int) -> list[Any]:
    entries = _as_list(start)
    if start is not None and len(entries) != models:
        raise InputError(f"start= takes one set of step-0 weights for each model: {models}, not {len(entries)}.")
    for entry in entries:
        if not isinstance(entry, nn.Module | Mapping):
            fix = "A factory goes in untrained=." if callable(entry) else "Load a file with torch.load first."
            raise InputError(f"start= takes a state dict or a module, not a {type(entry).__name__}. {fix}")
    return entries


def _sorted_out(untrained: Any) -> tuple[Callable[..., Any] | None, list[Any]]:
    """The factory, if there is one, and the sets of step-0 weights."""
    factories, weights = [], []
    for entry in _as_list(untrained):
        if isinstance(entry, nn.Module | Mapping):
            weights.append(entry)
        elif callable(entry):
            factories.append(entry)
        else:
            raise InputError(f"untrained= takes a state dict, a module or a factory, not a {type(entry).__name__}.")
    if len(factories) > 1:
        raise InputError("untrained= takes one factory, alone or in a list with step-0 weights.")
    return next(iter(factories), None), weights
