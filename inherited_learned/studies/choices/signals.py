"""How well a network's states predict a measured signal, beside untrained twins and the task's own variables.

A trained head could beat a simpler read-out by its shape alone. So each set of variables gets one and the same
regression, and the head's own fit is reported beside them.
"""

from collections.abc import Mapping

import numpy as np
from scipy import stats
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from inherited_learned.analysis.findings import Findings, stream
from inherited_learned.data.choices import SIGNAL
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.choice_task import ChoiceTask
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.replay import replay
from inherited_learned.studies.policy_audit import FRESH_TWINS, Policies
from inherited_learned.training.signals import outcomes_of, predicted_signal

_MOST_FITTED = 50_000  # trials for each response
_PENALTIES = np.logspace(-2, 7, 19)


def signal_fit(
    task: ChoiceTask, shown: Episodes, policies: Policies, cognitive: Mapping[str, np.ndarray], seed: int
) -> Findings:
    """`shown` is all the episodes as the network reads them, and `cognitive` holds any model's variables on them."""
    signal, held = task.episodes.labels[SIGNAL].astype(np.float64), task.held_out[shown.episode_index]
    fitted, scored = np.flatnonzero(~held & ~np.isnan(signal)), np.flatnonzero(held & ~np.isnan(signal))
    if not len(fitted) or not len(scored):
        return Findings({})
    rng, own = stream(seed, "signal"), _task_variables(task)
    fitted, owners = rng.permutation(fitted), np.unique(task.units[shown.episode_index[scored]], return_inverse=True)[1]

    def errors(predicted: np.ndarray) -> np.ndarray:
        return np.bincount(owners, (signal[scored] - predicted) ** 2) / np.bincount(owners)

    def regressed(*further: np.ndarray) -> np.ndarray:
        return errors(_regression(np.column_stack([own, *further]), task, fitted, scored))

    states = replay(policies.trained, shown).states
    twins = [policies.start, *(policies.make_twin(int(k)) for k in rng.integers(2**20, 2**31, size=FRESH_TWINS))]
    found = {"task": regressed(), "trained": regressed(states)}
    found["untrained"] = np.mean([regressed(replay(twin, shown).states) for twin in twins], axis=0)
    if cognitive:
        found["cognitive"] = regressed(*cognitive.values())
    if isinstance(policies.trained, DisRNN):
        found["head"] = errors(predicted_signal(policies.trained, shown, states, task)[scored])
    by_the_mean = errors(signal[fitted].mean())
    gains = {f"{name}/r2": by_the_mean - each for name, each in found.items()}
    gains |= {f"gain_on_{name}": found[name] - found["trained"] for name in ("task", "untrained")}
    metrics: dict[str, float] = {"signal/n": len(by_the_mean)}
    for name, gain in gains.items():
        stem, (share, margin) = f"signal/{name}", ratio_of_means(gain, by_the_mean)
        metrics |= {stem: share, f"{stem}_low": share - margin, f"{stem}_high": share + margin}
    return Findings(metrics)


def ratio_of_means(parts: np.ndarray, wholes: np.ndarray) -> tuple[float, float]:
    """The ratio, and half of its 95% interval by the delta method. Each unit has one part and one whole."""
    ratio, count = parts.mean() / wholes.mean(), len(parts)
    if count < 2:
        return ratio, np.nan
    return ratio, stats.t.ppf(0.975, count - 1) * stats.sem(parts - ratio * wholes) / wholes.mean()


def _task_variables(task: ChoiceTask) -> np.ndarray:
    """This trial's inputs and outcomes, its number, and its hidden context and right response where they are known."""
    episodes = task.episodes
    hidden = [episodes.labels[name] for name in ("context", "correct") if name in episodes.labels]
    one_hot = [values[:, None] == np.unique(values) for values in hidden]
    return np.column_stack([episodes.observations, outcomes_of(episodes, task.coding), episodes.clock, *one_hot])


def _regression(variables: np.ndarray, task: ChoiceTask, fitted: np.ndarray, scored: np.ndarray) -> np.ndarray:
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
