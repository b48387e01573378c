"""Pooled fits, and fits to each participant."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from inherited_learned.components.component import Component
from inherited_learned.envs import schedules
from inherited_learned.envs.choice_dataset import trials_of
from inherited_learned.training import shrinkage
from inherited_learned.training.cognitive import fit_agent, fit_pooled
from inherited_learned.training.fisher_scoring import Prior, log_likelihood

FORGETTING = Component.builtin("cognitive", "forgetting")()


def on_bandit(agent, episodes, trials=200, seed=0, **parameters):
    rng = np.random.default_rng(seed)
    return schedules.simulate(agent, *schedules.bandit(episodes, trials, 0.1, rng), rng, **parameters)


def test_the_logistic_fit_and_its_information_are_those_of_a_plain_regression():
    agent, episodes = Component.builtin("cognitive", "logistic", lags=2)(), on_bandit(FORGETTING, 100)
    side = 2.0 * episodes.actions - 1
    columns = side, side * (2 * episodes.labels["reward"] - 1)
    design = np.column_stack([np.roll(each, lag) * (episodes.clock >= lag) for lag in (1, 2) for each in columns])
    wanted = LogisticRegression(C=1e12, tol=1e-10).fit(design, episodes.actions)
    model, best = pooled = fit_pooled(agent, trials_of(episodes), 2, starts=2)
    assert model.free == ("bias", "choice_1", "reward_1", "choice_2", "reward_2") and best.converged
    found = [pooled.fit.parameters[name] for name in model.free]
    assert found == pytest.approx([*wanted.intercept_, *wanted.coef_[0]], abs=1e-3)
    assert pooled.fit.parameters["other_choice_1"] == 0
    design = np.column_stack([np.ones(len(design)), design]) * 40 * expit(best.at.point) * expit(-best.at.point)
    weights = agent.replay(trials_of(episodes), 2, **pooled.fit.parameters).probabilities.prod(axis=1)
    np.testing.assert_allclose(best.at.information, design.T * weights @ design, rtol=1e-3, atol=1)


@pytest.mark.parametrize("maker", ["forgetting", "actor_critic"])
def test_no_general_search_improves_on_a_fit_whether_or_not_the_model_is_right(maker):
    episodes = on_bandit(Component.builtin("cognitive", maker)(), 20)
    fit, trials = fit_agent(FORGETTING, episodes, 2), trials_of(episodes)

    def loss(values):
        predicted = FORGETTING.replay(trials, 2, **dict(zip(FORGETTING.parameters, values, strict=True)))
        return -np.log(predicted.probabilities[np.arange(episodes.steps), trials.choice]).sum()

    defaults, *ends = np.array([*FORGETTING.parameters.values()]).T
    slow = minimize(loss, defaults, method="L-BFGS-B", bounds=np.transpose(ends))
    assert fit.converged and loss([*fit.parameters.values()]) < slow.fun + 0.01 < loss(defaults)


@pytest.mark.parametrize(
    ("name", "true"),
    [
        ("forgetting", {"alpha": 0.25, "beta": 7, "initial": 0.6, "decay": 0.3, "perseveration": -0.6}),
        ("context", {"hazard": 0.12, "reliability": 0.97, "decay": 0.02, "beta": 3, "perseveration": -0.5}),
    ],
)
def test_a_pooled_fit_recovers_parameters_that_are_not_the_defaults(name, true):
    agent, rng = Component.builtin("cognitive", name)(), np.random.default_rng(0)
    schedule = schedules.reversal(60, rng) if name == "context" else schedules.bandit(150, 200, 0.1, rng)
    found = fit_agent(agent, schedules.simulate(agent, *schedule, rng, **true), 2).parameters
    assert {name: found[name] for name in true} == pytest.approx(true, rel=0.2)


@pytest.mark.system
def test_gql_is_recovered_from_300_000_trials():
    agent = Component.builtin("cognitive", "gql")()
    values = 0.75, 0.1, 0.37, 0.04, 1.6, 3.8, -0.5, 2, 0.1, 0.9, 0.6, -1
    found = fit_agent(agent, on_bandit(agent, 1500, **dict(zip(agent.parameters, values, strict=True))), 2).parameters
    assert [*found.values()][:4] == pytest.approx(values[:4], abs=0.1)
    assert [*found.values()][4:] == pytest.approx(values[4:], abs=0.5)


def cohort(stickiness):
    """Participants who differ in nothing else, with their pooled fit and their population."""
    each = [on_bandit(FORGETTING, 1, 300, seed, perseveration=own) for seed, own in enumerate(stickiness)]
    people = [trials_of(own) for own in each]
    joined = (np.concatenate(columns) for columns in list(zip(*people, strict=True))[1:])
    pooled = fit_pooled(FORGETTING, type(people[0])(300 * np.arange(len(people) + 1), *joined), 2, starts=3)
    return people, pooled, shrinkage.population(pooled, people)


@pytest.mark.parametrize("spread", [0, 1])
def test_shrinkage_finds_differences_only_where_there_are_some(spread):
    stickiness = spread * np.random.default_rng(0).standard_normal(30)
    people, pooled, prior = cohort(stickiness)
    assert 5 * np.sqrt(prior.variance[-1]) == pytest.approx(stickiness.std(), abs=0.15)  # a logit is 5 at the centre
    ahead = [shrinkage.predict_ahead(pooled, prior, own) for own in people]
    gain = sum(log_likelihood(p, own.choice) for (p, _), own in zip(ahead, people, strict=True)) - pooled.best.at.value
    assert gain > 200 if spread else -15 < gain < 5

    def error(points):
        return np.sqrt(np.mean(([pooled.model.parameters(x)["perseveration"] for x in points] - stickiness) ** 2))

    flat = Prior(prior.mean, np.full(5, 100.0))
    unshrunk = [shrinkage.fit_one(pooled.model, own, prior.mean, flat).point for own in people]
    assert error([point for _, point in ahead]) < min(0.25, error(unshrunk))


def test_a_trial_is_predicted_without_itself_or_any_later_one():
    people, pooled, prior = cohort(np.linspace(-1, 2, 8))
    own = people[0]
    before = shrinkage.predict_ahead(pooled, prior, own)[0]
    for t in (0, 15, 16, 35, 36, 200):
        other = own._replace(choice=np.where(np.arange(300) < t, own.choice, 1 - own.choice))
        after = shrinkage.predict_ahead(pooled, prior, other)[0]
        assert (after[: t + 1] == before[: t + 1]).all() and (after[t + 1] != before[t + 1]).all()
