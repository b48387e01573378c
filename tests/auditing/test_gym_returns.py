import gymnasium
import numpy as np
import pytest
import torch
from torch import nn

import inherited_learned as il
from tests.auditing.wired import QUICK, Keeper, cues


class Recall(gymnasium.Env):
    """Pays 1 if the last action is the sign of the cue, which only the first observation shows."""

    observation_space, action_space = gymnasium.spaces.Box(-2, 2, (6,)), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen, self.time = cues(self.np_random, 1, time=3)[0].numpy(), 0
        return self.seen[0], self.info()

    def step(self, action):
        self.time += 1
        paid = self.time == 2 and action == (self.seen[0, 0] > 0)
        return self.seen[self.time], float(paid), self.time == 2, False, self.info()

    def info(self):
        return {"cue": self.seen[0, 0] > 0}


class Player(Keeper):
    def forward(self, x, state=None):
        states, state = super().forward(x, state)
        return torch.stack([-states[..., 0], states[..., 0]], dim=2), state


@pytest.mark.parametrize("stateful", [False, True])
def test_returns_are_those_of_the_wired_policy(stateful):
    evaluate = il.gym_returns(Recall(), 40, stateful=stateful, seed=5)
    lucky = [np.prod(cues(np.random.default_rng(seed), 1, time=3)[0, :2, 0].numpy()) > 0 for seed in range(5, 45)]
    with torch.no_grad():
        assert evaluate(Player(1.0)).tolist() == [1] * 40
        assert evaluate(Player(0.0)).tolist() == lucky


def test_a_lesion_acts_while_the_agent_plays():
    torch.manual_seed(0)
    episodes = il.collect_episodes(Recall(), lambda observation: 0, 100, labels="cue")
    evaluate = il.gym_returns(Recall(), 40, stateful=True)
    report = il.audit(Player(1.0), episodes, untrained=Player, evaluate=evaluate, lesion_controls=2, **QUICK)
    erased = next(each for each in report.lesions if each.label == "cue")
    assert erased.intact == 1
    assert erased.change.value == pytest.approx(-0.5, abs=0.2)


def test_what_cannot_play_is_refused():
    with pytest.raises(il.InputError, match="single environment"):
        il.gym_returns(gymnasium.vector.SyncVectorEnv([Recall]))
    with pytest.raises(il.InputError, match="does not give 2 outputs"):
        il.gym_returns(Recall())(nn.Linear(6, 3))
    with pytest.raises(il.InputError, match="could not play"):
        il.gym_returns(Recall())(nn.Linear(5, 2))
