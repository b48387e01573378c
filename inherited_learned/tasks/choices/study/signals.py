"""How well a network's states predict a measured signal, beside untrained twins and the task's own variables.

A trained head could beat a simpler read-out by its shape alone. So each set of variables gets one and the same
regression, and the head's own fit is reported beside them.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from inherited_learned.analysis.findings import Findings, stream
from inherited_learned.auditing.baselines.baseline import CHANCE, TRAINED, TWINS
from inherited_learned.auditing.cache import Cache
from inherited_learned.auditing.contrast import Estimate, Reading, sampling_of, t_interval, values_of
from inherited_learned.auditing.engine import Audit
from inherited_learned.auditing.measures.measure import Measure, Traced
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.plan import Plan
from inherited_learned.data.choices import SIGNAL
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.choice_dataset import ChoiceDataset
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.runs.policy_audit import Policies, policy_subjects
from inherited_learned.tasks.choices.signals import outcomes_of, predicted_signal

_MOST_FITTED = 50_000  # trials for each response
_PENALTIES = np.logspace(-2, 7, 19)


class SignalFit(Measure):
    """Its reading is the held-out R² of the signal, from the task's variables together with a network's states."""

    def __init__(self, task: ChoiceDataset, fitted: np.ndarray, scored: np.ndarray) -> None:
        """`fitted` and `scored` are the trials to train on and to test on."""
        self._task, self._fitted, self._scored, self._variables = task, fitted, scored, _task_variables(task)
        self._signal = task.episodes.labels[SIGNAL].astype(np.float64)
        self._owners = np.unique(task.units[task.episodes.episode_index[scored]], return_inverse=True)[1]

    def read(self, traced: Traced) -> Reading:
        """Chance has no states, and so stands for the task's variables alone."""
        variables = np.column_stack([self._variables, traced.states])
        return self.of(_regression(variables, self._task, self._fitted, self._scored))

    def of(self, predicted: np.ndarray) -> Reading:
        """Of any predictions at the scored trials. Each participant counts once."""
        at_chance = self._errors(self._signal[self._fitted].mean())
        return Reading.of_ratio(at_chance - self._errors(predicted), at_chance, np.arange(len(at_chance)))

    def _errors(self, predicted: np.ndarray) -> np.ndarray:
        return np.bincount(self._owners, (self._signal[self._scored] - predicted) ** 2) / np.bincount(self._owners)


def signal_fit(
    task: ChoiceDataset, shown: Episodes, policies: Policies, cognitive: Mapping[str, np.ndarray], seed: int
) -> Findings:
    """`shown` is all the episodes as the network reads them, and `cognitive` holds any model's variables on them."""
    known, held = ~np.isnan(task.episodes.labels[SIGNAL]), task.held_out[shown.episode_index]
    fitted, scored = np.flatnonzero(~held & known), np.flatnonzero(held & known)
    if not len(fitted) or not len(scored):
        return Findings({})
    rng = stream(seed, "signal")
    measure = SignalFit(task, rng.permutation(fitted), scored)
    references = {"cognitive": np.column_stack(list(cognitive.values()))} if cognitive else {}
    options = Options(labels=[], measures={"signal": measure}, references=references, split_by="episode")
    plan = Plan.of(shown, options)
    audit = Audit(plan, policy_subjects(policies, plan, rng), Cache())

    found: dict[str, list[Reading]] = {}
    for traced in audit.every_network():
        if traced.baseline in (CHANCE, TRAINED, TWINS, *references):
            found.setdefault("task" if traced.baseline == CHANCE else traced.baseline, []).append(measure.read(traced))
    if isinstance(policies.trained, DisRNN):
        predicted = predicted_signal(policies.trained, shown, audit.traced(TRAINED).states.copy(), task)
        found["head"] = [measure.of(predicted[scored])]

    estimates = {f"{name}/r2": _over_participants(readings) for name, readings in found.items()}
    estimates |= {f"gain_on_{name}": _over_participants(found[TRAINED], found[name]) for name in ("task", TWINS)}
    metrics: dict[str, float] = {"signal/n": found[TRAINED][0].freedom + 1}
    for name, each in estimates.items():
        metrics |= {f"signal/{name}": each.value, f"signal/{name}_low": each.low, f"signal/{name}_high": each.high}
    return Findings(metrics)


def _over_participants(readings: Sequence[Reading], less: Sequence[Reading] = ()) -> Estimate:
    """The networks' mean, less that of others, with a 95% interval."""
    value = values_of(readings).mean() - (values_of(less).mean() if less else 0.0)
    return t_interval(float(value), [sampling_of(readings, less)], 0.025)


def _task_variables(task: ChoiceDataset) -> np.ndarray:
    """This trial's inputs and outcomes, its number, and its hidden context and right response where they are known."""
    episodes = task.episodes
    hidden = [episodes.labels[name] for name in ("context", "correct") if name in episodes.labels]
    one_hot = [values[:, None] == np.unique(values) for values in hidden]
    return np.column_stack([episodes.observations, outcomes_of(episodes, task.coding), episodes.clock, *one_hot])


def _regression(variables: np.ndarray, task: ChoiceDataset, fitted: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """At `scored`: a ridge regression for each response, on the variables and their products with the reward."""
    labels, choice = task.episodes.labels, task.episodes.require_actions()
    signal = labels[SIGNAL].astype(np.float64)
    reward = labels["reward"] - labels["reward"][fitted].mean(dtype=np.float64)

    def design(rows: np.ndarray) -> np.ndarray:
        return np.column_stack([variables[rows], variables[rows] * reward[rows, None]])

    predicted = np.full(len(scored), signal[fitted].mean())
    for response in np.unique(choice[scored]):
        rows, wanted = fitted[choice[fitted] == response][:_MOST_FITTED], choice[scored] == response
        if len(rows) > 2:
            ridge = make_pipeline(StandardScaler(), RidgeCV(_PENALTIES)).fit(design(rows), signal[rows])
            predicted[wanted] = ridge.predict(design(scored[wanted]))
    return predicted
