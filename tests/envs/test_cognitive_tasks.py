import numpy as np
import pytest

from inherited_learned.envs import context, flip_flop, ready_set_go
from inherited_learned.envs.meta_bandit import MetaBandit, expected_return
from inherited_learned.envs.passive_tmaze import DOWN, RIGHT, UP, PassiveTMaze
from inherited_learned.envs.trials import by_trial
from inherited_learned.networks.torch.gym_recording import collect_episodes
from inherited_learned.networks.torch.gym_recording import seeded_rollouts as rollouts


def drawn(task, count=4000):
    return task.trials(count, np.random.default_rng(0))


def test_the_flip_flops_target_is_the_last_pulse():
    trials = drawn(flip_flop, 200)
    held, wanted = np.zeros((200, 3)), []
    for pulses in by_trial(trials.observations, trials).swapaxes(0, 1):
        wanted.append(held := np.where(pulses, pulses, held))
    np.testing.assert_array_equal(by_trial(trials.actions, trials), np.stack(wanted, axis=1))
    assert not trials.weights[trials.observations != 0].any()
    assert by_trial(trials.weights, trials)[:, 10:].mean() == pytest.approx(0.96**5, abs=0.01)
    known = np.isfinite(trials.labels["state"])
    np.testing.assert_array_equal(trials.labels["state"][known], (trials.actions[known] > 0) @ [1, 2, 4])
    assert flip_flop.share_within_half(trials.actions + 0.4, trials) == 1
    assert flip_flop.share_within_half(np.ones_like(trials.actions), trials) == pytest.approx(0.5, abs=0.03)


def test_only_integrating_the_cued_input_meets_the_context_tasks_criterion():
    trials = drawn(context)
    seen = by_trial(trials.observations, trials)
    cues, sums, one_sample = seen[:, 30, 2:], seen[..., :2].sum(axis=1), seen[:, 30, :2]

    def score(decisions):
        return context.worst_accuracy(np.repeat(decisions, context.STEPS)[:, None], trials)

    assert score((cues * sums).sum(axis=1)) == pytest.approx(0.993, abs=0.005)
    assert score((cues * one_sample).sum(axis=1)) == pytest.approx(0.75, abs=0.03)
    assert score(np.ones(4000)) == pytest.approx(0.49, abs=0.03) == score(sums.sum(axis=1))
    assert context.worst_accuracy(trials.actions, trials) == 1 and not seen[:, context.DECISION :].any()


def test_no_fixed_delay_meets_the_timing_criterion():
    trials = drawn(ready_set_go)
    since_set = np.arange(100) - by_trial(trials.observations, trials)[..., 1].argmax(axis=1)[:, None]
    fixed = [ready_set_go.share_on_time(since_set.reshape(-1, 1) / delay, trials) for delay in range(20, 41)]
    assert max(fixed) == pytest.approx(0.37, abs=0.03)
    assert ready_set_go.share_on_time(trials.actions, trials) == 1
    assert ready_set_go.share_on_time(np.ones_like(trials.actions), trials) == 0
    known = np.isfinite(trials.labels["time_left"])
    left = trials.labels["interval"] * (1 - trials.actions[:, 0])
    np.testing.assert_allclose(trials.labels["time_left"][known], left[known], atol=1e-6)


def test_the_bandits_beliefs_are_calibrated_and_its_score_is_the_mean_return():
    env = MetaBandit(20)

    def by_belief(observation):
        info = env._info()
        return int(info["belief_right"] > info["belief_left"])

    played = collect_episodes(env, by_belief, 1500, labels=["p_left", "p_right", "belief_left"])
    assert np.polyfit(played.labels["belief_left"], played.labels["p_left"], 1) == pytest.approx([1, 0], abs=0.06)
    returns = [sum(each.rewards) for each in rollouts(env, by_belief, 1500)]
    assert expected_return(None, played) == pytest.approx(np.mean(returns), abs=0.35) and np.mean(returns) > 11.5


def test_the_tmaze_pays_for_the_cued_turn_and_charges_for_delay():
    def total(seed, actions):
        env = PassiveTMaze(10)
        cue = env.reset(seed=seed)[0][1]
        steps = [env.step(action) for action in actions]
        assert [step[2] for step in steps] == [False] * 10 + [True]
        assert not any(step[0].any() for step in steps[:9])
        return cue, sum(step[1] for step in steps)

    assert {total(seed, [RIGHT] * 10 + [UP]) for seed in range(9)} == {(1, 1), (-1, 0)}
    assert {total(seed, [RIGHT] * 10 + [DOWN]) for seed in range(9)} == {(1, 0), (-1, 1)}
    assert total(0, [UP] * 11)[1] == pytest.approx(-1)
