"""The agent that plays is the one that was trained."""

import copy
import random

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.wrappers import NormalizeObservation, NormalizeReward
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from torch import nn

import inherited_learned as il

QUICK = {"twins": 2, "lesion_controls": 2, "readout_noise": 0, "conditional": False, "threads": 1, "progress": False}


class Levers(gymnasium.Env):
    """Three steps. One lever of three is free at each, and pays 2. The last observation is paid too."""

    observation_space, action_space = spaces.Box(-99, 99, (2,)), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = 3
        return self.show()

    def show(self):
        self.free, self.seen = self.np_random.integers(3), self.np_random.normal(5, 2, 2).astype(np.float32)
        return self.seen, {"free": self.free}

    def action_masks(self):
        return np.arange(3) == self.free

    def step(self, action):
        self.left -= 1
        paid = self.pay(action)
        seen, info = self.show()
        return seen, paid, self.left == 0, False, info

    def pay(self, action):
        return 2.0 * (action == self.free)


def paying_the_action(space):
    class Echo(Levers):
        action_space = space

        def pay(self, action):
            assert space.contains(action)
            return float(np.ravel(action) @ 10 ** np.arange(np.size(action)))

    return Echo()


def constant(*outputs):
    model = nn.Linear(2, len(outputs))
    model.load_state_dict({"weight": torch.zeros(len(outputs), 2), "bias": torch.tensor(outputs)})
    return model


@pytest.mark.parametrize(
    "make", [Levers, lambda: DummyVecEnv([Levers] * 2), lambda: gymnasium.vector.SyncVectorEnv([Levers] * 2)]
)
def test_only_an_agent_that_takes_masks_gets_them(make):
    masked, plain = (
        il.collect_episodes(make(), kind("MlpPolicy", Levers(), seed=0), 10, labels="free", deterministic=False)
        for kind in (MaskablePPO, PPO)
    )
    assert (masked.actions == masked.labels["free"]).all()
    assert (plain.actions != plain.labels["free"]).any()


def test_returns_with_masks():
    assert il.gym_returns(Levers(), 4)(MaskablePPO("MlpPolicy", Levers(), seed=0).policy).tolist() == [6] * 4
    assert il.gym_returns(Levers(), 4, masked=True)(constant(1.0, 2.0, 3.0)).tolist() == [6] * 4
    assert il.gym_returns(Levers(), 4)(constant(1.0, 2.0, 3.0)).mean() < 6
    with pytest.raises(il.InputError, match="action_masks"):
        il.gym_returns(gymnasium.make("CartPole-v1"), masked=True)


def warmed_up(env):
    if isinstance(env, VecNormalize):
        env.seed(0)
        env.reset()
    else:
        env.reset(seed=0)
    for _ in range(2):
        env.step(np.zeros(env.num_envs, dtype=int) if isinstance(env, VecNormalize) else 0)
    return env


@pytest.mark.parametrize(
    "make", [lambda: VecNormalize(DummyVecEnv([Levers] * 3)), lambda: NormalizeObservation(NormalizeReward(Levers()))]
)
def test_the_normalisation_is_used_and_not_changed_and_returns_are_raw(make):
    env = warmed_up(make())
    before = copy.deepcopy(env.obs_rms)
    seen = il.collect_episodes(env, lambda _: 0, 1, seed=3).observations
    raw = il.collect_episodes(Levers(), lambda _: 0, 1, seed=3).observations
    limit = getattr(env, "clip_obs", np.inf)
    assert seen == pytest.approx(((raw - before.mean) / np.sqrt(before.var)).clip(-limit, limit), abs=1e-3)
    model = constant(1.0, 0.0, 0.0)
    assert il.gym_returns(env, 7, seed=4)(model) == pytest.approx(il.gym_returns(Levers(), 7, seed=4)(model))
    assert env.obs_rms.count == before.count and np.array_equal(env.obs_rms.mean, before.mean)
    assert warmed_up(env).obs_rms.count > before.count  # training can go on


def test_an_environment_that_lacks_what_the_agent_was_trained_with():
    agent = PPO("MlpPolicy", warmed_up(VecNormalize(DummyVecEnv([Levers]))), seed=0)
    assert len(il.collect_episodes(agent.get_env(), agent, 2)) == 2
    with pytest.raises(il.InputError, match="normalised observations"):
        il.collect_episodes(Levers(), agent, 2)
    with pytest.raises(il.InputError, match="trained with action masks"):
        il.collect_episodes(gymnasium.make("MountainCar-v0"), MaskablePPO("MlpPolicy", Levers()), 2)
    with pytest.warns(UserWarning, match="never seen an observation"):
        il.collect_episodes(NormalizeObservation(Levers()), lambda _: 0, 2)


@pytest.mark.system
def test_parts_in_other_processes():
    env = gymnasium.vector.AsyncVectorEnv([Levers] * 2)
    played = il.collect_episodes(env, MaskablePPO("MlpPolicy", Levers(), seed=0), 4, labels="free")
    assert (played.actions == played.labels["free"]).all()
    env.close()
    env = gymnasium.vector.AsyncVectorEnv([lambda: NormalizeObservation(Levers())])
    with pytest.raises(il.InputError, match="other processes"):
        il.collect_episodes(env, lambda _: 0, 2)
    env.close()


def test_playing_leaves_the_models_own_statistics_and_its_mode():
    model = nn.Sequential(nn.Flatten(0, 1), nn.BatchNorm1d(2), nn.Linear(2, 3))
    il.gym_returns(Levers(), 2)(model)
    assert model[1].training and not model[1].running_mean.any()


@pytest.mark.parametrize(
    "draw", [lambda: torch.randint(3, ()), lambda: np.random.randint(3), lambda: random.randrange(3)]
)
def test_the_seed_decides_a_policys_draws_and_the_callers_are_left_alone(draw):
    generator = torch.get_rng_state()
    first, again, other = (il.collect_episodes(Levers(), lambda _: draw(), 8, seed=s).actions for s in (0, 0, 100))
    assert first.tolist() == again.tolist() != other.tolist()
    evaluate = il.gym_returns(Levers(), 12, policy=lambda model: lambda _: draw())
    assert evaluate(None).tolist() == evaluate(None).tolist()
    assert torch.equal(generator, torch.get_rng_state())


def test_the_seed_reaches_an_environments_own_generator():
    class Older(Levers):
        def seed(self, seed=None):
            self.rng = np.random.RandomState(seed)

        def show(self):
            return self.rng.rand(2).astype(np.float32), {}

        def pay(self, action):
            return 0.0

    first, again, other = (il.collect_episodes(Older(), lambda _: 0, 2, seed=s).observations for s in (0, 0, 9))
    assert first.tolist() == again.tolist() != other.tolist()


@pytest.mark.parametrize(
    ("space", "outputs", "paid"),
    [
        (spaces.Box(-1, 1, ()), [0.25], 0.25),
        (spaces.Box(-1, 1, (2,)), [0.25, 7.0], 10.25),
        (spaces.Discrete(2, start=4), [0.0, 1.0], 5),
        (spaces.MultiDiscrete([2, 3]), [0.0, 1.0, 0.0, 0.0, 1.0], 21),
    ],
)
def test_each_kind_of_action(space, outputs, paid):
    assert il.gym_returns(paying_the_action(space), 1)(constant(*outputs)).tolist() == [3 * paid]


def test_a_continuous_action_is_recorded_whole_and_switches_are_asked_for():
    assert il.collect_episodes(paying_the_action(spaces.Box(-1, 1, ())), lambda _: 0.75, 1).actions.min() == 0.75
    with pytest.raises(il.InputError, match="policy="):
        il.gym_returns(paying_the_action(spaces.MultiBinary(2)), 1)(constant(0.2, 0.9))


class Above(Levers):
    """Pays for saying whether the sum of all the first features so far is above its mean."""

    action_space = spaces.Discrete(2)

    def reset(self, **options):
        self.total = 0
        return super().reset(**options)

    def show(self):
        seen = super().show()[0]
        self.total += seen[0] - 5
        return seen, {"total": self.total}

    def pay(self, action):
        return float(action == (self.total > 0))


class Adder(nn.Module):
    """Masters `Above`, if it is given `(time, batch, 2)` inputs from which 5 has been taken."""

    def __init__(self, wired=False):
        super().__init__()
        self.rnn = nn.RNN(2, 4, nonlinearity="relu", bias=False)
        if wired:
            self.rnn.weight_ih_l0.data[:2] = torch.tensor([[-1.0, 0], [1, 0]])
            self.rnn.weight_hh_l0.data[:2] = torch.tensor([[1.0, -1, 0, 0], [-1, 1, 0, 0]])

    def forward(self, x, state=None):
        states, state = self.rnn(x, state)
        return states[..., :2], state


def intact_return(evaluate, forward):
    episodes = il.collect_episodes(Above(), lambda _: 0, 30, labels="total")
    report = il.audit(Adder(wired=True), episodes, forward=forward, untrained=Adder, evaluate=evaluate, **QUICK)
    return report.lesions[0].intact


def centred(model, x):
    return model(x.transpose(0, 1) - 5)


@pytest.mark.parametrize("stateful", [False, True])
def test_the_agent_plays_through_forward(stateful):
    returns = il.gym_returns(Above(), 8, stateful=stateful)
    assert returns(Adder(wired=True)).mean() < 3
    assert intact_return(lambda model: returns(model), centred) == 3


def test_a_step_a_call_is_kept_where_forward_changes_nothing_that_matters():
    lengths = set()

    class Centred(gymnasium.ObservationWrapper):
        def observation(self, observation):
            return observation - 5

    def states_only(model, x):
        return model.rnn(x.transpose(0, 1))[0]

    def evaluate(model):
        model.register_forward_pre_hook(lambda _, given: lengths.add(len(given[0])))
        return il.gym_returns(Centred(Above()), 8, stateful=True)(model)

    assert intact_return(evaluate, states_only) == 3 and lengths == {1}
    with pytest.raises(il.InputError, match="Let forward= return them"):
        intact_return(evaluate, lambda model, x: states_only(model, x - 5))


def test_a_stable_baselines_policy_plays_through_a_forward_that_changes_its_inputs():
    policy = PPO("MlpPolicy", Above(), seed=0).policy
    episodes = il.collect_episodes(Above(), lambda _: 0, 30, labels="total")
    returns = il.gym_returns(Above(), 8)
    for shift in (0, -10):

        def logits(model, x, shift=shift):
            return model.action_net(model.mlp_extractor.policy_net(x + shift))

        by_hand = il.gym_returns(Above(), 8, policy=lambda model: lambda x: logits(model, torch.tensor(x)).argmax())
        report = il.audit(policy, episodes, layer="mlp_extractor.policy_net", forward=logits, evaluate=returns, **QUICK)
        assert report.lesions[0].intact == by_hand(policy).mean()
        assert (report.lesions[0].intact == returns(policy).mean()) == (shift == 0)
