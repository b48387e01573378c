"""`fixed_points`: where does my network's memory come to rest?"""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch
from torch import nn

from inherited_learned.analysis.fixed_points import find_fixed_points
from inherited_learned.data.arrays import as_array
from inherited_learned.data.episodes import Episodes, distinct_rows
from inherited_learned.data.observations import form_of, parts_of
from inherited_learned.dynamics.records import FixedPoints
from inherited_learned.dynamics.recurrences import CONSTANT_STEPS, layer_recurrence, policy_recurrence
from inherited_learned.errors import InputError
from inherited_learned.models.model import Model
from inherited_learned.networks.arrays import initial_states
from inherited_learned.networks.torch.capture.hooks import eagerly, seeded
from inherited_learned.networks.torch.capture.layers import choose_layer
from inherited_learned.networks.torch.capture.precision import first_weight
from inherited_learned.networks.torch.capture.replayer import Forward, Replayer
from inherited_learned.networks.torch.copying import copy_of, restored
from inherited_learned.networks.torch.libraries import call_plainly
from inherited_learned.training.loop import one_thread

MOST_UNITS, MOST_STARTS = 1024, 4096
_MOST_EPISODES, _FEWEST_EPISODES, _MOST_STEPS = 256, 4, 32_768
_MOST_LEVELS = 64  # an input with no more different rows than this is taken to have no others
_MOST_FEATURES = 256  # among which a separating plane is looked for
UNSEEN_ZERO = (
    "These episodes never give the network an input of zero, so the fixed points at that input may say nothing of its "
    "memory. Pass input= with what it sees during a delay, or with zeros if you mean those."
)


def fixed_points(
    model: nn.Module,
    episodes: Episodes,
    *,
    layer: str | None = None,
    input: Any = None,
    forward: Forward | None = None,
    initial_state: Any = None,
    starts: int = 256,
    tolerance: float = 1e-6,
    seed: int = 0,
) -> FixedPoints:
    """The states that a recurrent layer keeps unchanged while the model's input is constant, stable or not.

    Args:
        model: a module, or a run's `model()`. It is left exactly as it was.
        episodes: the search starts from the states that a sample of them leads to.
        layer: a stock RNN, GRU or LSTM, or a module or method that takes one step. By default, the only recurrent
            layer.
        input: the constant input, as one step's observation. By default it is zero.
        forward: as in `audit`.
        initial_state: as in `audit`.
        starts: from how many states to search.
        tolerance: a state is fixed if a step moves it by less than this share of the visited states' spread.
        seed: of the sample and the starts.

    Examples:
        >>> found = il.fixed_points(model, episodes, layer="rnn", starts=32)
        >>> found.points[found.stable].shape[1]
        16
        >>> found.save("fixed_points.png")
    """
    if not isinstance(model, nn.Module) or isinstance(model, torch.jit.ScriptModule):
        raise InputError(f"The model is a {type(model).__name__}. Pass one torch.nn.Module that is not TorchScript.")
    if not isinstance(episodes, Episodes):
        raise InputError(f"The episodes are a {type(episodes).__name__}. Build them with Episodes.from_arrays.")
    for name, value, least in (("seed", seed, 0), ("starts", starts, 4)):
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    if starts > MOST_STARTS:
        raise InputError(f"starts={starts} is too many. Use at most {MOST_STARTS}, and repeat with another seed.")
    if not (isinstance(tolerance, Real) and 0 < tolerance <= 0.01):
        raise InputError(f"tolerance is a share of the states' spread, above 0 and up to 0.01, not {tolerance!r}.")
    constant, initial = constant_input(input, episodes), initial_states(initial_state, episodes)
    if input is None and lacks_zero(episodes):
        warnings.warn(UNSEEN_ZERO, stacklevel=2)
    count = np.clip(_MOST_STEPS // episodes.lengths.max(), _FEWEST_EPISODES, _MOST_EPISODES)
    which = np.sort(np.random.default_rng(seed).permutation(len(episodes))[:count])
    sample = episodes.select(which)
    running = np.arange(sample.lengths.max() + CONSTANT_STEPS) < sample.lengths[:, None]
    inputs = constant.repeat(running.size, axis=0).reshape(*running.shape, *constant.shape[1:])
    inputs[running] = sample.observations
    with one_thread(), restored([model]), seeded(seed), eagerly(), torch.no_grad():
        if isinstance(model, Model) and forward is None:
            step, visited = policy_recurrence(model, inputs)
        else:
            name = choose_layer(network := copy_of(model), layer).partition(":")[0]
            dtype = first_weight(network).dtype
            replayer = Replayer(episodes, name, forward or call_plainly, initial, seed, dtype=dtype)
            replayer.materialise(network, 0)
            step, visited = layer_recurrence(network, replayer, inputs, which)
        states = visited[torch.from_numpy(running)]
        if states.shape[1] > MOST_UNITS:
            raise InputError(f"The state has {states.shape[1]:,} values, and the search takes at most {MOST_UNITS:,}.")
        found = find_fixed_points(
            step, states, running.nonzero()[0], starts=starts, tolerance=float(tolerance), seed=seed
        )
    return FixedPoints(*found, visited=states.double().numpy(), episodes=sample, starts=starts, input=constant[0])


def lacks_zero(episodes: Episodes) -> bool:
    """Whether an input of zero is unlike any that the network gets, as where a one-hot context is always on."""
    sample = np.random.default_rng(0).permutation(episodes.steps)[:_MOST_STEPS]
    parts = parts_of(episodes.observations[sample]).values()
    tables = (part.reshape(len(part), -1) for part in parts)
    return any(_always_coded(rows) or _all_on_one_side(rows) for rows in tables)


def _always_coded(rows: np.ndarray) -> bool:
    """Whether the features with few values, which are all of them or else the whole numbers, are never all zero."""
    few = rows.any(axis=1).all() and len(distinct_rows(rows)[0]) <= _MOST_LEVELS
    return bool(few or rows[:, (rows % 1 == 0).all(axis=0)].any(axis=1).all())


def _all_on_one_side(rows: np.ndarray) -> bool:
    """Of zero: in one feature, or in the sum of features that is nearest to a constant, which finds a noisy code."""
    if rows.shape[1] <= _MOST_FEATURES:
        rows = np.column_stack([rows, rows @ np.linalg.lstsq(rows.astype(float), np.ones(len(rows)), rcond=None)[0]])
    return bool(((rows.min(axis=0) > 0) | (rows.max(axis=0) < 0)).any())


def constant_input(given: Any, episodes: Episodes) -> np.ndarray:
    """A user's `input`, as one row of observations."""
    constant = np.zeros_like(episodes.observations[:1])
    for name, part in parts_of(constant).items() if given is not None else ():
        try:
            values = as_array(given[name] if name else given)
            part[0] = values.reshape(part.shape[1:]) if values.size > 1 else values.item()
            fits = np.isfinite(part).all() and np.allclose(part.ravel(), values.ravel())
        except (ValueError, TypeError, KeyError, IndexError):
            fits = False
        if not fits:
            raise InputError(f"input must be one step's observation, in finite numbers: {form_of(constant)}.")
    return constant
