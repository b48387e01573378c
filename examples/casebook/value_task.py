"""The task, network and loss of `value_beliefs.py`. They have a file of their own, since an edit here trains anew."""

import numpy as np
from torch import nn

import inherited_learned as il

NOTHING, ODOUR, REWARD = range(3)
DELAYS = np.arange(6, 15)  # steps from the odour to the reward
DELAY_CHANCES = np.exp(-((DELAYS - 10) ** 2) / 12.5) / np.exp(-((DELAYS - 10) ** 2) / 12.5).sum()
OMITTED, ODOUR_CHANCE = 0.1, 1 / 8
STATES, FIRST_PAUSE = 25, 14  # states 0 to 13 count the wait for a reward, and the others the pause between trials


def transitions() -> np.ndarray:
    """(observation, from, to): the chance of each move between the hidden states, together with what is then seen."""
    hazard = np.zeros(FIRST_PAUSE)
    hazard[DELAYS - 1] = DELAY_CHANCES / DELAY_CHANCES[::-1].cumsum()[::-1]
    moves = np.zeros((3, STATES, STATES))
    for state in range(STATES - 1):
        rewarded = hazard[state] if state < FIRST_PAUSE else 0
        moves[REWARD, state, FIRST_PAUSE] = rewarded
        moves[NOTHING, state, state + 1] = 1 - rewarded
    moves[NOTHING, -1, -1] = 1 - ODOUR_CHANCE
    moves[ODOUR, -1, [0, FIRST_PAUSE]] = ODOUR_CHANCE * np.array([1 - OMITTED, OMITTED])
    return moves


def _trial(rng: np.random.Generator) -> list[int]:
    pause = [NOTHING] * (9 + rng.geometric(ODOUR_CHANCE))
    if rng.random() < OMITTED:
        return [*pause, ODOUR, *[NOTHING] * DELAYS[-1]]
    return [*pause, ODOUR, *[NOTHING] * (rng.choice(DELAYS, p=DELAY_CHANCES) - 1), REWARD]


def _beliefs(seen: np.ndarray, moves: np.ndarray) -> np.ndarray:
    beliefs = [np.eye(STATES)[-1]]
    for observation in seen:
        belief = beliefs[-1] @ moves[observation]
        beliefs.append(belief / belief.sum())
    return np.array(beliefs[1:])


def odour_trials(episodes: int, trials: int, data_seed: int) -> il.Episodes:
    """Simulated task 2 of Starkweather et al. (2017), with an ideal observer's belief about the hidden state."""
    rng, moves = np.random.default_rng(data_seed), transitions()
    seen = [np.concatenate([_trial(rng) for _ in range(trials)]) for _ in range(episodes)]
    inputs = [np.eye(3)[each, 1:] for each in seen]
    return il.Episodes.from_arrays(inputs, labels={"belief": [_beliefs(each, moves) for each in seen]})


class ValueRNN(nn.Module):
    def __init__(self, input_size: int = 2, output_size: int = 1):
        super().__init__()
        self.rnn, self.value = nn.GRU(input_size, 50, batch_first=True), nn.Linear(50, output_size)

    def forward(self, x):
        return self.value(self.rnn(x)[0])


def td_error(run: il.ForwardPass, discount: float):
    """The mean squared temporal-difference error. No gradient passes through the next step's value."""
    value, reward = run.outputs[..., 0], run.inputs[..., 1]
    errors = reward[:, 1:] + discount * value[:, 1:].detach() - value[:, :-1]
    return errors[run.mask[:, 1:]].square().mean()
