"""Settle a layout by trials that cannot agree by coincidence, or ask the user to declare it.

An axis is the batch's, or time's, if its size follows theirs when they vary. Where the model takes only one length,
time is the axis along which a change of one step's input shows at that step.
"""

from dataclasses import replace

import numpy as np

from inherited_learned.errors import InputError
from inherited_learned.networks.torch.capture.layers import Layer
from inherited_learned.networks.torch.capture.layouts import Layout, Order, layouts_in
from inherited_learned.networks.torch.capture.replayer import differ
from inherited_learned.networks.torch.capture.trials import OUTPUT, Trials

NO_TIME = "If it has no time axis, build the episodes with Episodes.from_samples."
_TIME_FIRST = "If it takes (time, batch, features), pass forward=lambda model, x: model(x.transpose(0, 1))."


def states_layout(trials: Trials, layer: Layer, result: int) -> Layout:
    """Of that tensor among the layer's results, or an error that says what to declare."""
    candidates, proven = states_candidates(trials, layer, result)
    if not candidates:
        raise InputError(_no_layout(trials, layer, result))
    apart = [each for each in candidates if _keeps_episodes_apart(trials, each)]
    if not apart and differ(trials.intact.read(candidates[0]), trials.record(trials.inputs).read(candidates[0])):
        raise InputError(
            "The model gives different states each time, though the global generators of torch, NumPy and Python "
            "were seeded. Draw its noise from one of those, so that lesions can be paired."
        )
    if not apart:
        raise InputError(f"One episode's states depend on the others in its batch. {_TIME_FIRST}")
    layout = apart[0] if proven else _following_time(trials, apart)
    if layout is None:
        raise InputError(_ambiguous(trials, apart, result))
    if sees_the_future(trials, layout) and _runs_backwards(trials, layout):
        return replace(layout, backwards=True)
    return layout


def states_candidates(trials: Trials, layer: Layer, result: int) -> tuple[list[Layout], bool]:
    """The layouts with a row a step that fit the shapes and the user's declaration, and whether time is certain."""
    declared = layer.loop or layer.time_axis is not None
    if not declared and (proven := _by_step(_at_two_lengths(trials, result, layer.call))):
        return proven, True
    candidates = _by_step(_at_one_length(trials, result, layer.call))
    if layer.loop:
        candidates = [each for each in candidates if each.order is Order.LOOP]
    elif layer.time_axis is not None:
        candidates = [each for each in candidates if each.time_axis == layer.time_axis]
    return candidates, declared or trials.intact.time == 1


def outputs_layout(trials: Trials) -> Layout | None:
    """Of the model's first output; or None unless it has one row of its own for each step, or for each episode."""
    time = trials.intact.time
    proven = _at_two_lengths(trials, OUTPUT, None)
    candidates = [
        each
        for each in proven or _at_one_length(trials, OUTPUT, None)
        if (len(each.shape) < 2 or time == 1) and _keeps_episodes_apart(trials, each)
    ]
    by_step = [each for each in candidates if each.order is not Order.EPISODE]
    if by_step and not proven and time > 1:
        return _following_time(trials, by_step)
    return candidates[0] if candidates else None


def sees_the_future(trials: Trials, layout: Layout) -> bool:
    """Whether early values change with late inputs."""
    cut = trials.intact.time // 2
    return cut > 0 and differ(trials.intact.read(layout)[:, :cut], trials.late.read(layout)[:, :cut])


def _at_two_lengths(trials: Trials, result: int, call: int | None) -> list[Layout]:
    if trials.shorter is None:
        return []
    sizes = [trials.intact.sizes(result), trials.shorter.sizes(result)]
    return [replace(each, result=result) for each in layouts_in(sizes, call)]


def _at_one_length(trials: Trials, result: int, call: int | None) -> list[Layout]:
    sizes = [record.sizes(result) for record in (trials.intact, trials.fewer) if record]
    return [replace(each, result=result) for each in layouts_in(sizes, call)]


def _by_step(layouts: list[Layout]) -> list[Layout]:
    return [each for each in layouts if each.order is not Order.EPISODE and each.shape]


def _keeps_episodes_apart(trials: Trials, layout: Layout) -> bool:
    """Whether a change of one episode changes one row at most. It may be another row, if the model sorts its batch."""
    return sum(map(differ, trials.intact.read(layout), trials.neighbour.read(layout))) <= 1


def _following_time(trials: Trials, candidates: list[Layout]) -> Layout | None:
    """The only one whose steps follow the input's; or the only axis that has the one length which the model takes."""
    only = candidates[0]
    if len(candidates) == 1 and trials.shorter is None and only.order is not Order.LOOP and only.shape:
        return only
    following = [each for each in candidates if _follows(trials, each)]
    return following[0] if len(following) == 1 else None


def _follows(trials: Trials, layout: Layout) -> bool:
    """Whether a change of one step's input never shows before that step, or always shows most at it."""
    changes = {step: _change(trials, layout, step) for step in _steps_to_change(trials)}
    responds = any(change.any() for step, change in changes.items() if step > 0)
    causal = not any(change[:step].any() for step, change in changes.items())
    return responds and (causal or all(change.argmax() == step for step, change in changes.items()))


def _runs_backwards(trials: Trials, layout: Layout) -> bool:
    """Whether a change of one step's input always shows first as far from the end as that step is from the start."""
    for step in _steps_to_change(trials):
        shown = np.flatnonzero(_change(trials, layout, step))
        if not len(shown) or shown[0] != trials.intact.time - 1 - step:
            return False
    return True


def _steps_to_change(trials: Trials) -> list[int]:
    time = trials.intact.time
    return sorted({0, time // 3, 2 * time // 3, time - 1})


def _change(trials: Trials, layout: Layout, step: int) -> np.ndarray:
    """`(time,)`: how far each step's values move when the input at `step` changes, or 0 if only by rounding."""
    before, after = trials.intact.read(layout), trials.changed_at(step).read(layout)
    moved = np.array(list(map(differ, before.swapaxes(0, 1), after.swapaxes(0, 1))))
    return moved * np.nansum(np.abs(after.astype(np.float64) - before), axis=(0, 2))


def _no_layout(trials: Trials, layer: Layer, result: int) -> str:
    record, name = trials.intact, trials.replayer.layer
    shapes = record.sizes(result).shapes
    seen = f"Layer {name!r} ran {len(shapes)} times and gave shape {shapes[0]}"
    seen += f", for {record.batch} episodes of {record.time} steps."
    if layer.call is None and len(shapes) > 1 and states_candidates(trials, replace(layer, call=0), result)[0]:
        return f"{seen} Say which call to read, as in '{name}:call0', counted within a pass or within each step."
    if layer.call is not None and not _at_one_length(trials, result, layer.call):
        return f"{seen} Its calls are numbered from call0, and each pass, or each step, must make equally many."
    for other in range(len(record.results[0])):
        if states_candidates(trials, layer, other)[0]:
            return f"{seen} That has no row for each step, but another of its results has: name '{name}:result{other}'."
    layouts = _at_two_lengths(trials, result, layer.call) or _at_one_length(trials, result, layer.call)
    if [each.order for each in layouts] == [Order.EPISODE]:
        return (
            f"Layer {name!r} gives one result for a whole episode, of shape {layouts[0].shape}. Name the layer whose "
            f"steps it reads, and pick the step that matters with mask=. {NO_TIME}"
        )
    return (
        f"{seen} It must run once, with axes for the batch, for time and for its units, or once a step, with axes for "
        f"the batch and for its units. {_TIME_FIRST if len(shapes) in (1, record.batch) else ''}".strip()
    )


def _ambiguous(trials: Trials, candidates: list[Layout], result: int) -> str:
    name, shapes = trials.replayer.layer, trials.intact.sizes(result).shapes
    fixes = [
        f"'{name}:time{each.time_axis}' if axis {each.time_axis} is time"
        for each in candidates
        if each.time_axis is not None
    ]
    if any(each.order is Order.LOOP for each in candidates):
        fixes += [f"'{name}:loop' if each call is one step", f"'{name}:call0' to read one call of a repeated block"]
    return (
        f"Layer {name!r} ran {len(shapes)} times and gave shape {shapes[0]} for {trials.intact.time} steps, and no "
        f"trial shows where those steps lie. Name {', or '.join(fixes) or 'another layer'}."
    )
