"""A cognitive model that is written in plain Python, one trial at a time."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol

import numpy as np

from inherited_learned.components.component import Component
from inherited_learned.data.trial_arrays import Trials
from inherited_learned.envs.agents import Agent, Parameter
from inherited_learned.errors import InputError
from inherited_learned.kernels.choosing import Pass, Play

CONVENTION = "A cognitive model has `parameters`, start(responses, **parameters), predict(stimulus) and learn(...)."


class StepwiseModel(Protocol):
    """It may also have `variables(stimulus)`, a dict of what it holds before a choice, `new_session()`, and
    `one_response_pays`, as an `Agent` has.
    """

    parameters: Mapping[str, tuple[float, float, float]]  # each one's default, and the ends of its range in a fit
    start: Callable[..., None]  # (responses, **parameters): forget everything, as each episode begins

    def predict(self, stimulus: int) -> Any:
        """One probability for each response."""

    def learn(self, stimulus: int, choice: int, reward: float) -> None:
        """Called after each trial that was not missed."""


def agent_of(component: Component) -> Agent:
    """The cognitive model that a component makes. Ours are compiled, and a user's may be a `StepwiseModel`."""
    model = component()
    if isinstance(model, Agent):
        return model
    if absent := [name for name in ("parameters", "start", "predict", "learn") if not hasattr(model, name)]:
        raise InputError(f"What {component.target} makes has no `{absent[0]}`. {CONVENTION}")
    for name, entry in model.parameters.items():
        sound = np.shape(entry) == (3,) and np.isfinite(entry).all() and entry[1] <= entry[0] <= entry[2]
        if not sound or not name.isidentifier() or name in ("converged", "at_limits", "responses"):
            raise InputError(f"The parameter {name} is {entry}. Give it a name of its own and (default, low, high).")
    parameters = {name: Parameter(*entry) for name, entry in model.parameters.items()}
    names, pays = partial(_variable_names, model), getattr(model, "one_response_pays", False)
    return Agent(component.name, partial(_one_pass, model), parameters, names, one_response_pays=pays)


def _variable_names(model: StepwiseModel, responses: int) -> tuple[str, ...]:
    model = copy.deepcopy(model)
    model.start(responses, **{name: entry[0] for name, entry in model.parameters.items()})
    names = tuple(_variables(model, 0, model.predict(0)))
    if not names or not all(isinstance(name, str) and name.isidentifier() for name in names):
        raise InputError(f"variables(stimulus) gave {list(names)}. Return a dict with names such as value_0.")
    return names


def _variables(model: Any, stimulus: int, probabilities: Any) -> Mapping[str, float]:
    if hasattr(model, "variables"):
        return model.variables(stimulus)
    return {f"p_{k}": p for k, p in enumerate(np.ravel(probabilities)) if k}


def _one_pass(model: StepwiseModel, values: np.ndarray, trials: Trials, play: Play, out: Pass) -> None:
    model, responses = copy.deepcopy(model), out.probabilities.shape[1]  # several threads may replay at once
    parameters = dict(zip(model.parameters, values.tolist(), strict=True))
    restart = partial(model.start, responses, **parameters)
    firsts, sessions = set(trials.offsets.tolist()), trials.session.tolist()
    for t, stimulus in enumerate(trials.stimulus.tolist()):
        if t in firsts:
            restart()
        elif sessions[t] != sessions[t - 1]:
            getattr(model, "new_session", restart)()
        probabilities = model.predict(stimulus)
        if np.shape(probabilities) != (responses,):
            raise InputError(f"predict gave the shape {np.shape(probabilities)}. Return {responses} probabilities.")
        out.probabilities[t] = probabilities
        out.variables[t] = list(_variables(model, stimulus, probabilities).values())
        if trials.choice[t] >= 0:
            if len(play.draws):
                trials.choice[t] = (out.probabilities[t].cumsum()[:-1] <= play.draws[t]).sum()
                trials.reward[t] = play.payoffs[t, trials.choice[t]]
            model.learn(stimulus, int(trials.choice[t]), float(trials.reward[t]))
    sound = (out.probabilities >= 0).all(axis=1) & np.isclose(out.probabilities.sum(axis=1), 1)
    if not sound.all():
        given = out.probabilities[sound.argmin()].tolist()
        raise InputError(f"With {parameters}, predict gave {given}. Return probabilities that add up to 1.")
