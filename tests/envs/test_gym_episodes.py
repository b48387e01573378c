"""The collector, on an environment whose observations say which episode and step they belong to."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from inherited_learned import InputError, collect_episodes
from inherited_learned.envs.gym_episodes import rollouts

MODES = [{"autoreset_mode": mode} for mode in getattr(gymnasium.vector, "AutoresetMode", ())]


class Counter(gymnasium.Env):
    """Shows its step and its length. An odd length terminates, and an even one is truncated."""

    observation_space, action_space = spaces.Box(0, 99, (2,)), spaces.Discrete(20)

    def __init__(self, length=None):
        self.length, self.shown = length, np.zeros(2, dtype=np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown[:] = 0, self.length or self.np_random.integers(1, 7)
        return self.shown, {"step": 0}

    def step(self, action):
        self.shown[0] += 1  # in place, as some environments do
        step, length = map(int, self.shown)
        info = {"step": step, "place": np.array([step, action])}
        return self.shown, 1.0, step == length and length % 2 == 1, step == length and length % 2 == 0, info


class Stateful:
    def reset(self):
        self.count = -1

    def __call__(self, observation):
        self.count += 1
        return self.count


class Agent:
    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        assert deterministic and episode_start.tolist() == [state is None]
        count = 0 if state is None else state + 1
        return np.array([count]), count


def vector(**options):
    return gymnasium.vector.SyncVectorEnv([Counter] * 3, **options)


def require_whole_episodes(episodes, count):
    assert len(episodes) == count and len(set(episodes.lengths)) > 2
    assert episodes.observations[:, 1].tolist() == episodes.lengths[episodes.episode_index].tolist()
    for values in (episodes.observations[:, 0], episodes.actions, episodes.labels["step"]):
        assert values.tolist() == episodes.clock.tolist()
    places, later = episodes.labels["place"], episodes.clock > 0
    assert np.isnan(places[~later]).all() and (places[later] == episodes.clock[later, None] - [0, 1]).all()


@pytest.mark.parametrize("policy", [lambda observation: int(observation[0]), Stateful(), Agent()])
@pytest.mark.parametrize("options", [None, {}, *MODES])
def test_every_policy_plays_whole_episodes_in_every_kind_of_environment(policy, options):
    env = Counter() if options is None else vector(**options)
    require_whole_episodes(collect_episodes(env, policy, 20, labels=["step", "place"]), 20)


@pytest.mark.system
def test_stable_baselines_and_asynchronous_vector_environments():
    from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

    for env in (VecMonitor(DummyVecEnv([Counter] * 3)), gymnasium.vector.AsyncVectorEnv([Counter] * 2)):
        require_whole_episodes(collect_episodes(env, Agent(), 20, labels=["step", "place"]), 20)
        env.close()


def test_short_episodes_are_not_favoured_and_rewards_are_whole():
    env = gymnasium.vector.SyncVectorEnv([lambda: Counter(1), lambda: Counter(6)])
    assert sorted(sum(each.rewards) for each in rollouts(env, Agent(), 4)) == [1, 1, 6, 6]


@pytest.mark.parametrize("make", [Counter, vector])
def test_seeds_cuts_and_labels_from_a_function(make):
    def labels(env, observation, info):
        return {"left": env.unwrapped.shown[1] - observation[0]}

    first, again, other = (
        collect_episodes(make(), Agent(), 12, labels=labels, seed=s, max_steps=3) for s in (0, 0, 50)
    )
    assert first.observations.tolist() == again.observations.tolist() != other.observations.tolist()
    assert first.lengths.tolist() == np.minimum(first.observations[first.offsets[:-1], 1], 3).tolist()
    assert first.labels["left"].tolist() == (first.observations[:, 1] - first.clock).tolist()


def test_stock_environments_keep_their_forms():
    lake = collect_episodes(gymnasium.make("FrozenLake-v1"), lambda observation: 1, 3)
    assert lake.observations.dtype == np.int64 and lake.observations.ndim == 1
    pendulum = collect_episodes(gymnasium.make("Pendulum-v1"), lambda observation: [-1.0], 2, max_steps=4)
    assert pendulum.actions.tolist() == [[-1.0]] * 8
    grid = collect_episodes(gymnasium.make("minigrid:MiniGrid-Empty-5x5-v0"), lambda observation: 0, 2, max_steps=4)
    assert grid.observations["image"].dtype == np.uint8 and grid.observations["direction"].tolist() == [0, 3, 2, 1] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": ["stp"]}, "Did you mean step"),
        ({"labels": lambda *_: 3}, "Return a dict"),
        ({"policy": lambda observation: [0.2, 0.8]}, "not one action"),
        ({"policy": 3}, "function of the observation"),
        ({"env": "CartPole-v1"}, "gymnasium.make"),
        ({"episodes": 0}, "1 or more"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        collect_episodes(**{"env": Counter(), "policy": Agent(), "episodes": 2} | arguments)
