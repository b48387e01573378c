"""Each compiled baseline against its equations, written slowly, on trials with every complication."""

from itertools import pairwise, product

import numpy as np
import pytest
from scipy.special import expit, softmax

from inherited_learned.components.component import Component
from inherited_learned.data.outcomes import After
from inherited_learned.data.trial_arrays import Trials
from inherited_learned.envs.choice_coding import Coding
from inherited_learned.kernels.choosing import Play

NAMES = ("forgetting", "gql", "context", "two_step", "logistic")


def model(name, **options):
    return Component.builtin("cognitive", name, **options)()


def awkward(rng, responses=2, stimuli=3, columns=0):
    """Two episodes of two sessions, with missed trials, graded rewards and gaps in the second stage."""
    choice = np.where(rng.random(90) < 0.1, -1, rng.integers(responses, size=90))
    reward = rng.choice([0, 0, 0.2, 1], size=90)
    after = rng.choice([0, 1, np.nan], p=[0.45, 0.45, 0.1], size=(90, columns))
    session = np.repeat([0, 1, 0, 1], [20, 30, 25, 15])
    return Trials(np.array([0, 50, 90]), session, rng.integers(stimuli, size=90), choice, reward, reward, after)


def drawn(agent, rng):
    return {name: rng.uniform(max(each.low, -3), min(each.high, 3)) for name, each in agent.parameters.items()}


def forgetting(trials, responses, alpha, beta, initial, decay, perseveration):
    q, last = np.full((3, responses), initial), np.zeros(responses)
    for s, a, r, _ in trials:
        yield softmax(beta * q[s] + perseveration * last)
        if a >= 0:
            q[s, a] += alpha * (r - q[s, a])
            q, last = (1 - decay) * q + decay * initial, np.eye(responses)[a]


def gql(trials, responses, phi, phi_ratio, chi, chi_ratio, **weights):
    beta, kappa, c = np.split(np.array([*weights.values()]), [2, 4])
    phi, chi = np.array([phi, phi * phi_ratio]), np.array([chi, chi * chi_ratio])
    q, h = np.zeros((2, 3, responses, 2))
    for s, a, r, _ in trials:
        yield softmax(
            [beta @ q[s, k] + kappa @ h[s, k] + h[s, k] @ c.reshape(2, 2) @ q[s, k] for k in range(responses)]
        )
        if a >= 0:
            chosen = np.eye(responses)[a, :, None]
            q[s], h[s] = (1 - phi) * q[s] + phi * r * chosen, (1 - chi) * h[s] + chi * chosen


def context(trials, responses, hazard, reliability, decay, beta, perseveration, lapse):
    contexts, firsts, last = np.array([1.0, 0]), np.full((3, 2), 0.5), 0
    right = np.array([[0, 1], [1, 0]])  # by the context, and the right response in the first one
    for s, a, r, _ in trials:
        joint = np.outer(contexts, firsts[s])
        p = lapse / 2 + (1 - lapse) * expit(beta * (2 * joint[right == 1].sum() - 1) + perseveration * last)
        yield [1 - p, p]
        if a >= 0:
            joint *= np.where((right == a) == (r > 0), reliability, 1 - reliability)
            contexts, firsts[s] = joint.sum(axis=1) / joint.sum(), joint.sum(axis=0) / joint.sum()
            firsts, last = (1 - decay) * firsts + decay / 2, (-1, 1)[a]
        contexts = (1 - hazard) * contexts + hazard * contexts[::-1]


def two_step(trials, responses, alpha_first, alpha_second, eligibility, weight, beta, perseveration):
    free, second, counts, last = np.full(2, 0.5), None, np.zeros((2, 2)), np.zeros(2)
    for _, a, r, after in trials:
        second = np.full((2, len(after)), 0.5) if second is None else second
        usual = 0.5 if 2 * counts.trace() == counts.sum() else 0.7 if 2 * counts.trace() > counts.sum() else 0.3
        based = np.array([[usual, 1 - usual], [1 - usual, usual]]) @ second.max(axis=1)
        yield softmax(beta * (weight * based + (1 - weight) * free) + perseveration * last)
        if a >= 0:
            last = np.eye(2)[a]
            if not np.isnan(after[0]):
                counts[a, int(after[0])] += 1
            if not np.isnan(after).any():
                place = int(after[0]), int(after[1]) if len(after) > 1 else 0
                early, late = second[place] - free[a], r - second[place]
                free[a] += alpha_first * early + alpha_first * eligibility * late
                second[place] += alpha_second * late


def logistic(trials, responses, bias, **weights):
    for t, (s, *_) in enumerate(trials):
        logits = np.array([0, bias]) if responses == 2 else np.zeros(responses)
        for lag, (then, a, r, _) in zip(range(1, 6), trials[:t][::-1], strict=False):
            kind = "" if then == s else "other_"
            if a >= 0:
                logits[a] += weights[f"{kind}choice_{lag}"] + weights[f"{kind}reward_{lag}"] * (2 * r - 1)
        yield softmax(logits)


@pytest.mark.parametrize(
    ("twin", "responses", "columns"),
    [*product((forgetting, gql, logistic), (2, 4), [0]), (context, 2, 0), (two_step, 2, 1), (two_step, 2, 2)],
)
def test_a_baseline_follows_its_equations(twin, responses, columns):
    agent, rng = model(twin.__name__), np.random.default_rng(0)
    for _ in range(3):
        trials, parameters = awkward(rng, responses, columns=columns), drawn(agent, rng)
        rows = list(zip(trials.stimulus, trials.choice, trials.reward, trials.after, strict=True))
        wanted = [p for a, b in pairwise((0, 20, 50, 75, 90)) for p in twin(rows[a:b], responses, **parameters)]
        np.testing.assert_allclose(agent.replay(trials, responses, **parameters).probabilities, wanted, rtol=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_a_baseline_plays_by_the_probabilities_that_it_gives_on_replay(name):
    agent, rng = model(name), np.random.default_rng(1)
    trials = awkward(rng, columns=1)
    play = Play(
        rng.integers(2, size=(90, 2)).astype(float), rng.random(90), rng.integers(2, size=(90, 2)).astype(float)
    )
    played = agent.play_on(trials, play, {})
    made = np.flatnonzero(trials.choice >= 0)
    assert (played.choice == (play.draws >= agent.replay(played, 2).probabilities[:, 0]))[made].all()
    assert (played.after[made, 0] == play.reached[made, played.choice[made]]).all()
    assert (played.choice != trials.choice).any() and (played.choice[trials.choice < 0] == -1).all()


def test_the_context_model_carries_one_reversal_to_the_other_stimuli_whatever_they_pay():
    stimulus = np.array([0, 1, 2, 3] * 4 + [0, 1, 2])
    reward = np.where(np.arange(19) < 16, np.where(stimulus < 2, 0.2, 1), 0)
    trials = Trials(np.array([0, 19]), 0 * stimulus, stimulus, stimulus % 2, reward)
    for name, infers in (("context", True), ("forgetting", False)):
        parameters = {"perseveration": 0} | ({"reliability": 0.99} if infers else {"initial": 0})
        old = model(name).replay(trials, 2, **parameters).probabilities[np.arange(19), stimulus % 2]
        assert old[12:17].min() > 0.5 and (old[17] < 0.5) == infers


def test_the_context_model_refuses_rewards_that_do_not_tell_right_from_wrong():
    def need(*amounts):
        trials = awkward(np.random.default_rng(0))
        raw = np.resize(np.array(amounts, dtype=float), 90)
        unit = (raw - raw.min()) / np.ptp(raw)
        return model("context").unmet_need_of(trials._replace(reward=unit, raw_reward=raw), Coding(("a", "b")))

    assert need(0, 5, 25) is need(-1, 1) is None
    assert "same reward for every wrong" in need(-25, -5, 5, 25)
    assert "one lowest reward" in need(*range(90))


def test_the_two_step_model_needs_a_state_that_depends_on_the_choice():
    rng, agent = np.random.default_rng(0), model("two_step")
    trials = awkward(rng)
    rare, coding = rng.random(90) < 0.2, Coding(("a", "b"), after=(After("planet", ("x", "y"), False),))
    counterbalanced = trials.choice ^ rare ^ (np.arange(90) < 50)
    assert agent.unmet_need_of(trials._replace(after=1.0 * counterbalanced[:, None]), coding) is None
    assert "planet does not depend" in agent.unmet_need_of(trials._replace(after=1.0 * rare[:, None]), coding)
    assert "env.after=[STATE]" in agent.unmet_need_of(trials, Coding(("a", "b")))
    with pytest.raises(ValueError, match="each trial's state"):
        agent.replay(trials, 2)
