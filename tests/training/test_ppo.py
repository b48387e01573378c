import gymnasium
import numpy as np
import pytest
import torch

import inherited_learned as il
from inherited_learned.models.policies import build_model
from inherited_learned.tasks.play.acting import play
from inherited_learned.tasks.play.critic import Critic
from inherited_learned.tasks.play.ppo import PPO, advantages_of
from inherited_learned.tasks.play.settings import PlayTraining
from inherited_learned.tasks.play.world import World

spaces = gymnasium.spaces


def world(name="CartPole-v1", max_steps=None, **arguments):
    return World(lambda: gymnasium.make(name, **arguments), feedback=True, max_steps=max_steps)


def at_random(where, count=12, **options):
    return play(where, lambda inputs, _: np.zeros((len(inputs), where.actions)), range(count), greedy=False, **options)


def agent(where, name="gru", **keys):
    model = build_model(name, where.features, where.actions, seed=0, hidden_size=8, **keys)
    model.critic = Critic(8)
    return model


def test_play_is_what_one_environment_gives_for_the_same_actions():
    played = at_random(world(max_episode_steps=17), 300)
    recording, env, endings = played.recording(), gymnasium.make("CartPole-v1", max_episode_steps=17), set()
    for seed in (*range(10), *range(290, 300)):
        own, wanted = recording.select([seed]), [[*env.reset(seed=seed)[0], 0, 0, 0]]
        for action in own.actions:
            seen, reward, terminated, truncated, _ = env.step(action)
            wanted.append([*seen, action == 0, action == 1, reward])
        assert (terminated or truncated) and played.returns[seed] == own.steps
        np.testing.assert_array_equal(played.episodes.select([seed]).observations, wanted[: -1 if terminated else None])
        endings.add(terminated)
    assert endings == {True, False} and not played.is_cut.any() and at_random(world(max_steps=9)).is_cut.any()


def test_advantages_are_the_discounted_sums_with_a_bootstrap_only_after_truncation():
    played = at_random(world(max_episode_steps=17))
    values, wanted = np.random.default_rng(0).normal(size=played.episodes.steps), []
    for start, end in zip(played.episodes.offsets, played.episodes.offsets[1:], strict=False):
        acted = int(played.acted[start:end].sum())
        v = [*values[start:end], 0]
        errors = [played.rewards[start + t] + 0.9 * v[t + 1] - v[t] for t in range(acted)]
        wanted += [sum(0.45**k * error for k, error in enumerate(errors[t:])) for t in range(acted)]
    assert 0 < (~played.acted).sum() < 12
    np.testing.assert_allclose(advantages_of(played, values, 0.9, 0.5)[played.acted], wanted)


@pytest.mark.parametrize(
    ("name", "keys", "count"),
    [
        *((name, {"dropout": 0}, 6) for name in ("gru", "lstm", "gtrxl", "mlp", "rnn")),
        ("gru", {"dropout": 0.3}, 260),
        ("gtrxl", {"dropout": 0.3}, 6),
        ("ctrnn", {"noise": 0.3}, 6),
        ("rate", {"noise": 0.3}, 6),
        ("disrnn", {}, 6),
    ],
)
def test_the_ratio_is_one_before_the_first_step(name, keys, count):
    where = world(max_episode_steps=15)
    objective = PPO(agent(where, name, **keys).train(), PlayTraining(batch_size=count), where)
    batch = next(objective.batches(0, np.random.default_rng(0)))
    assert len(set(batch.experience.episodes.lengths)) > 1 and batch.experience.logits.std(axis=0).min() > 1e-5
    for _ in range(2):
        np.testing.assert_allclose(objective.replayed(batch)[1].detach(), batch.experience.logits, atol=2e-6)


def test_the_loss_and_its_gradient_are_the_formulas():
    where = world(max_episode_steps=15)
    model = agent(where, dropout=0)
    objective = PPO(model, PlayTraining(batch_size=5, entropy=0.2, clip_norm=1e9), where)
    batch = next(objective.batches(0, np.random.default_rng(0)))
    objective.backward(batch)
    with torch.no_grad():
        model.head[2].bias[0] += 0.405  # so that some ratios are clipped
    model.zero_grad()
    losses = objective.backward(batch)
    episodes, acted = batch.experience.episodes, batch.experience.acted
    pieces = torch.from_numpy(episodes.observations).split(episodes.lengths.tolist())
    states = torch.cat([model.core(model.embed(piece).relu())[0] for piece in pieces])[acted]
    policy, taken = torch.distributions.Categorical(logits=model.head(states)), torch.tensor(episodes.actions[acted])
    old = torch.distributions.Categorical(logits=torch.from_numpy(batch.experience.logits[acted]))
    ratio, advantage = (policy.log_prob(taken) - old.log_prob(taken)).exp(), batch.targets.advantages
    assert 0 < ((ratio - 1).abs() > 0.2).sum() < len(ratio)
    loss = -torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage) - 0.2 * policy.entropy()
    loss = (loss + 0.5 * (model.critic(states) - batch.targets.returns) ** 2).mean()
    assert losses.total / losses.weight == pytest.approx(loss.item(), abs=1e-5)
    wanted = torch.autograd.grad(loss, list(model.parameters()))
    torch.testing.assert_close(tuple(each.grad for each in model.parameters()), wanted, atol=1e-5, rtol=1e-3)


class Mixed(gymnasium.Env):
    """It reuses its arrays and its info, and numbers its actions from −1."""

    action_space = spaces.Discrete(3, start=-1)
    observation_space = spaces.Dict(
        {"cell": spaces.Discrete(3), "view": spaces.Box(0, 255, (1, 2), np.uint8), "words": spaces.Text(5)}
    )

    def reset(self, *, seed=None, options=None):
        self.time, self.info = 0, {"place": np.zeros(2), "object": self}
        return {"cell": 0, "view": np.array([[255, 51]], np.uint8), "words": "go"}, self.info

    def step(self, action):
        self.time += 1
        self.info["place"] += 1
        self.info["mood"] = "calm"
        seen = {"cell": self.time % 3, "view": np.zeros((1, 2), np.uint8), "words": "go"}
        return seen, action, self.time == 3, False, self.info


def test_observations_are_flattened_and_labels_come_with_their_own_step():
    played = at_random(World(Mixed, feedback=False, max_steps=None), labelled=True)
    first = played.recording().select([0])
    np.testing.assert_allclose(first.observations, [[1, 0, 0, 1, 0.2], [0, 1, 0, 0, 0], [0, 0, 1, 0, 0]])
    assert {name: each.tolist() for name, each in first.labels.items()} == {
        "place": [[0, 0], [1, 1], [2, 2]],
        "mood": ["", "calm", "calm"],
    }
    np.testing.assert_array_equal(played.rewards, played.episodes.actions - 1)


def test_environments_that_cannot_work_are_refused():
    with pytest.raises(il.InputError, match="actions are a Box"):
        world("Pendulum-v1")
    only = Mixed()
    with pytest.raises(il.InputError, match="same object twice"):
        at_random(World(lambda: only, feedback=True, max_steps=None))
