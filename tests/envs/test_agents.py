from itertools import product

import numpy as np
import pytest
from scipy.stats import chi2

from inherited_learned.analysis.learning_curves import curves, places_of
from inherited_learned.components.catalog import builtin_targets
from inherited_learned.components.component import Component
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.trial_arrays import Trials
from inherited_learned.envs import schedules
from inherited_learned.envs.choice_coding import Coding
from inherited_learned.envs.choice_dataset import payoffs_of, trials_of
from inherited_learned.tasks.choices.training import likelihood
from inherited_learned.training.cognitive import fit_agent

AGENTS = {name: Component.builtin("cognitive", name)() for name in builtin_targets("cognitive")}


def one_episode(choice, reward, stimulus=None, session=None):
    zeros = [0] * len(choice)
    whole = (np.array(values) for values in ([0, len(choice)], session or zeros, stimulus or zeros, choice))
    return Trials(*whole, np.array(reward, dtype=float))


def reversal(count, seed=0, **parameters):
    rng = np.random.default_rng(seed)
    return schedules.simulate(AGENTS["sr"], *schedules.reversal(count, rng), rng, **parameters)


def bandit(agent, count, **parameters):
    rng = np.random.default_rng(0)
    return schedules.simulate(AGENTS[agent], *schedules.bandit(count, 200, 0.1, rng), rng, **parameters)


def ceiling(agent, episodes, **parameters):
    return likelihood(AGENTS[agent].replay(trials_of(episodes), 2, **parameters).probabilities, episodes)


def test_q_learning_and_the_actor_critic_by_hand():
    trials = one_episode([1, -1, 0, 1], [1, 1, 0, 0])
    q = AGENTS["q_learning"].replay(trials, 2)
    np.testing.assert_allclose(q.variables, [[0.5, 0.5], [0.5, 0.65], [0.5, 0.65], [0.35, 0.65]])
    assert q.probabilities[3, 1] == pytest.approx(1 / (1 + np.exp(-0.9)))
    critic = AGENTS["actor_critic"].replay(trials, 2).variables
    np.testing.assert_allclose(critic[[1, 3]], [[0.65, 0.5], [0.455, 0.475 + 2 * 0.65 / (1 + np.exp(-0.5))]])


def test_the_filter_equals_a_sum_over_all_paths_of_the_hidden_state():
    stimulus, choice, reward = [0, 1, 1, 0, 1, 0, 0], [0, 0, -1, 1, 1, 0, 1], [1, 1, 1, 0, 1, 0, 1]
    found = AGENTS["filter"].replay(one_episode(choice, reward, stimulus), 2, hazard=0.2, reliability=0.7)
    for t in range(len(choice)):
        mass = np.zeros(2)
        for path in product((0, 1), repeat=t + 1):
            weight = np.prod(np.where(np.diff(path), 0.2, 0.8))
            for k in (k for k in range(t) if choice[k] >= 0):
                weight *= 0.7 if (choice[k] == stimulus[k] ^ path[k]) == reward[k] else 0.3
            mass[path[-1]] += weight
        belief = mass[1] / mass.sum()
        assert found.variables[t, 0] == pytest.approx(belief)
        wanted = 0.03 + 0.94 / (1 + np.exp((1 - 2 * belief) / 0.3))
        assert found.probabilities[t, 1 - stimulus[t]] == pytest.approx(wanted)


def test_the_sr_agent_follows_its_equations_in_matrix_form():
    trials, wanted = trials_of(reversal(1)), []
    successors, identity = np.zeros((8, 8)), np.eye(8)
    for t, (s, choice, reward) in enumerate(zip(trials.stimulus, trials.choice, trials.reward, strict=True)):
        if t % 128 == 0:
            successors, trace, q, anchors, before = 0.75 * successors, np.zeros(8), np.zeros(4), {}, None
        v = trace @ successors
        other = 0.03 + 0.94 / (1 + np.exp(-36 * (v[2 * s + 1] - v[2 * s]) - 0.7 * q[s]))
        wanted.append(0.5 if s not in anchors else other if choice != anchors[s] else 1 - other)
        right = choice if reward else 1 - choice
        x = 2 * s + (flipped := int(right != anchors.setdefault(s, right)))
        if before is not None:
            successors[before] += 0.04 * (0.5 * identity[x] + 0.5 * successors[x] - successors[before])
        trace, before = trace + 0.7 * (identity[x] - trace), x
        q[s] += 0.7 * (2 * flipped - 1 - q[s])
    np.testing.assert_allclose(AGENTS["sr"].replay(trials, 2).probabilities[np.arange(512), trials.choice], wanted)


def test_the_reversal_schedule_and_its_inputs():
    episodes = reversal(20)
    labels, at = episodes.labels, places_of(episodes)
    assert episodes.observations.shape == (20 * 512, 18)
    for blocks in at.block.reshape(-1, 128):
        assert sorted(np.bincount(blocks)) == [12, 12, 16, 16, 16, 16, 20, 20]
    assert (np.sort(labels["stimulus"].reshape(-1, 4)) == range(4)).all()
    assert (at.inference == ((at.block > 0) & np.isin(at.in_block, (1, 2, 3)))).all()
    assert (labels["reward"] == (episodes.actions == labels["stimulus"] % 2 ^ labels["context"])).all()
    inputs = episodes.observations.reshape(20, 512, 18)
    assert (inputs[:, 1:, 0] == episodes.actions.reshape(20, 512)[:, :-1]).all()
    assert (inputs[:, 1:, 1] == labels["reward"].reshape(20, 512)[:, :-1]).all()
    assert not inputs[:, 0, :2].any()
    assert (episodes.observations[:, 2:].argmax(axis=1) == 4 * labels["session"] + labels["stimulus"]).all()


def test_the_sr_agent_learns_on_three_timescales_and_its_controls_do_not():
    def learning(**parameters):
        episodes = reversal(300, **parameters)
        return episodes, curves(episodes.labels["reward"], episodes, inference=True)

    episodes, found = learning()
    assert ceiling("sr", episodes) == pytest.approx(0.728, abs=0.004)
    assert [found[f"encounter_{k}"].mean for k in (1, 2, 5)] == pytest.approx([0.57, 0.89, 0.93], abs=0.012)
    assert all(found[name].mean > 5 * found[name].se for name in ("within_blocks", "across_blocks", "across_sessions"))
    forgetful = learning(kappa=0)[1]["across_sessions"]
    assert abs(forgetful.mean) < 3 * forgetful.se
    assert learning(beta=0, beta_q=3)[1]["inference"].mean == pytest.approx(0.08, abs=0.01)


@pytest.mark.parametrize(("agent", "wanted"), [("q_learning", 0.592), ("actor_critic", 0.631)])
def test_the_bandit_agents_reach_their_known_ceilings(agent, wanted):
    assert ceiling(agent, bandit(agent, 1000)) == pytest.approx(wanted, abs=0.004)


def test_the_sr_fit_recovers_known_parameters():
    true = {
        "alpha": 0.08,
        "gamma": 0.3,
        "eta": 0.55,
        "kappa": 0.5,
        "beta": 6,
        "alpha_q": 0.5,
        "beta_q": 1.2,
        "lapse": 0.1,
    }
    episodes = reversal(150, **true)
    fit = fit_agent(AGENTS["sr"], episodes, 2, starts=2)
    assert fit.converged
    assert fit.parameters == pytest.approx(true | {"gamma": fit.parameters["gamma"]}, rel=0.2)
    assert fit.parameters["gamma"] == pytest.approx(true["gamma"], abs=0.1)  # it trades off against eta and beta

    def log_likelihood(parameters):
        probabilities = AGENTS["sr"].replay(trials_of(episodes), 2, **parameters).probabilities
        return np.log(probabilities[np.arange(episodes.steps), episodes.actions]).sum()

    # By Wilks' theorem, twice the fit's advantage over the truth is chi-squared.
    assert 0 < 2 * (log_likelihood(fit.parameters) - log_likelihood(true)) < chi2.ppf(0.99, len(true))
    assert 0 <= ceiling("sr", episodes, **fit.parameters) - ceiling("sr", episodes, **true) < 2e-4


def test_the_filter_fit_recovers_known_parameters():
    rng, true = np.random.default_rng(0), {"hazard": 0.08, "reliability": 0.85, "temperature": 0.35, "lapse": 0.15}
    stimulus, state = rng.integers(2, size=(300, 128)), (rng.random((300, 128)) < 0.07).cumsum(axis=1) % 2
    paying = (stimulus ^ state ^ (rng.random((300, 128)) < 0.15)).ravel()
    labels = {"stimulus": stimulus.ravel(), "shown": stimulus.ravel(), "session": 0 * paying, "reward": paying}
    schedule = Episodes(np.empty((0, 0)), 128 * np.arange(301), np.where(rng.random(38_400) < 0.03, -1, 1), labels)
    episodes = schedules.simulate(AGENTS["filter"], schedule, Coding(("a", "b"), ("x", "y"), True), rng, **true)
    answered = schedule.actions >= 0
    assert ((episodes.actions >= 0) == answered).all()
    assert (payoffs_of(episodes) == payoffs_of(schedule))[answered].all()
    assert fit_agent(AGENTS["filter"], episodes, 2).parameters == pytest.approx(true, rel=0.15)


def test_a_fit_does_not_stop_where_every_gradient_vanishes():
    """Rare rewards and many repeats draw a bounded search to alpha = beta = 0, which predicts chance."""
    rng = np.random.default_rng(0)
    schedule, coding = schedules.bandit(60, 100, 0, rng)
    schedule.labels["payoffs"][:] = rng.random((6000, 2)) < 0.1
    episodes = schedules.simulate(AGENTS["q_learning"], schedule, coding, rng, alpha=0.1, beta=8, initial=0)
    grid = product((0.03, 0.1, 0.3), (3, 8, 20), (0, 0.1, 0.5))
    best = max(ceiling("q_learning", episodes, alpha=a, beta=b, initial=q) for a, b, q in grid)
    assert (
        ceiling("q_learning", episodes, **fit_agent(AGENTS["q_learning"], episodes, 2).parameters) >= best - 1e-6 > 0.51
    )
