"""Which of the several tensors that a layer returns are its states."""

from math import prod

import torch
from torch import Tensor

from inherited_learned.errors import InputError
from inherited_learned.networks.torch.capture.axes import states_candidates, states_layout
from inherited_learned.networks.torch.capture.layers import Layer, locate
from inherited_learned.networks.torch.capture.layouts import Layout, Order
from inherited_learned.networks.torch.capture.trials import Trials


def chosen_layout(trials: Trials, layer: Layer) -> Layout:
    """That of the declared tensor; or of the state that a cell is given back; or of the first, if none is wider."""
    name, results = f"Layer {trials.replayer.layer!r}", trials.intact.results
    if not results and layer.inner:
        raise InputError(f"{name} never ran, or was given a packed sequence, inside which no state can be read.")
    if not results:
        raise InputError(f"{name} never ran. Name one that does; forward= must call the model that it is given.")
    if not results[0]:
        raise InputError(f"{name} returns no tensor. Name a layer that returns its states.")
    if (layer.result or 0) >= len(results[0]):
        raise InputError(f"{name} returns {len(results[0])} tensors, which are numbered from result0.")
    first = states_layout(trials, layer, layer.result or 0)
    is_stock = type(locate(trials.model, layer.path)[0]).__module__.startswith("torch.nn.modules.rnn")
    if layer.result is not None or len(results[0]) == 1 or layer.input or is_stock:
        return first
    others = {}
    for result in range(1, len(results[0])):
        if candidates := states_candidates(trials, layer, result)[0]:
            others[result] = candidates[0]
    if first.order is Order.LOOP and others:
        carried = _carried(trials, first, [0, *others])
        if 0 in carried:
            return first
        if len(carried) == 1 and len(others[carried[0]].shape) == len(first.shape):
            return states_layout(trials, layer, carried[0])
        if carried:
            raise InputError(_which(trials, "and the first is not the state that it carries on"))
    # Attention weights are as wide as the episode is long.
    widths = [each.shape[0] for each in others.values() if len(each.shape) == 1 and each.shape[0] != trials.intact.time]
    if max(widths, default=0) > prod(first.shape):
        raise InputError(_which(trials, "and the first, which is not the widest, may be only a read-out"))
    return first


def _carried(trials: Trials, layout: Layout, results: list[int]) -> list[int]:
    """Those that vary, and are given to the next step. The first counts too if it shows one of those unit by unit."""
    record, arguments = trials.with_arguments()
    steps = slice(layout.call, None, layout.period)
    values = {result: record.tensors(result)[steps] for result in results}
    carried = []
    for result, tensors in values.items():
        pairs = zip(tensors, arguments[steps][1:], strict=False)
        given_back = all(any(_equal(last, each) for each in given) for last, given in pairs)
        if given_back and not all(_equal(tensors[0], each) for each in tensors):
            carried.append(result)
    if any(_shows(torch.stack(values[0]), torch.stack(values[result]), record.batch) for result in carried):
        return [0, *carried]
    return carried


def _equal(first: Tensor, second: Tensor) -> bool:
    return torch.equal(first.flatten(), second.flatten())


def _shows(shown: Tensor, state: Tensor, batch: int) -> bool:
    """Whether each unit rises with its own unit of the state, or of one layer of it, as a rate does with a current."""
    time, width = len(shown), shown.shape[-1]
    if state.shape[-1] != width or state.numel() % shown.numel():
        return False
    count = state.numel() // shown.numel()
    layers = [*state.reshape(time, count, -1).unbind(1), *state.reshape(time * batch, count, -1).unbind(1)]
    rates = shown.reshape(time * batch, -1).double()
    orders = (layer.reshape(rates.shape).argsort(dim=0) for layer in layers)
    return any(bool((rates.gather(0, order).diff(dim=0) >= -1e-6).all()) for order in orders)


def _which(trials: Trials, doubt: str) -> str:
    name, tensors = trials.replayer.layer, trials.intact.results[0]
    choices = ", ".join(f"'{name}:result{at}' {tuple(each.shape)}" for at, each in enumerate(tensors))
    return f"Layer {name!r} returns {len(tensors)} tensors, {doubt}. Say which holds the states: {choices}."
