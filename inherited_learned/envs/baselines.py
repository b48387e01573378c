"""The stronger cognitive models that a network is measured against.

Each starts afresh in each episode and session, and learns nothing from a missed trial. The reward r is from 0 to 1.

`forgetting` has a value Q for each stimulus and response, which starts at `initial`.

    logit = beta Q + perseveration [this response was the last one made]
    Q += alpha (r − Q)           for the chosen response to this stimulus
    Q += decay (initial − Q)     then, for all of them

`gql` is the generalised Q-learning of Dezfouli et al. (2019). For each stimulus and response it has a fast and a slow
trace Q of reward, and two traces H of being chosen. All start at 0. With a = 1 for the chosen response and 0 for the
others:

    logit = beta·Q + kappa·H + Hᵀ C Q
    Q += phi (r a − Q)           the slow rate is phi × phi_ratio
    H += chi (a − H)             the slow rate is chi × chi_ratio

If a ratio ends near 1, the two traces are nearly alike and get huge weights of opposite sign. The predictions hold, but
those weights mean nothing singly.

`logistic` adds `choice_L + reward_L (2r − 1)` to the logit of the response that was made L trials ago. If that trial
had another stimulus, the weights are `other_choice_L` and `other_reward_L`. With two responses there is also a `bias`
to the second.

`context` holds the probability that the right responses are now the reverse of those at the session's start. For each
stimulus it also holds the probability that response 1 was right at that start.

- The lowest reward says that the response was wrong. Any other says that it was right, whatever the amount. So losses
  of several sizes are refused.
- Feedback is taken to be true with probability `reliability`. Bayes' rule updates the two beliefs jointly, and each is
  then kept by itself. That is an approximation: the exact belief would need 2ⁿ numbers for n stimuli.
- After each trial the context may reverse with probability `hazard`, and each stimulus's belief moves a share `decay`
  of the way to ½.
- With p the probability that response 1 is right now, its log odds are `beta (2p − 1) ± perseveration`. A share `lapse`
  of the responses are guesses.

`two_step` mixes model-free values, which repeat what has paid, with model-based ones, which plan by where each response
leads, in the manner of Daw et al. (2011). `env.after` names the second-stage state, and then the choice made there if
there is one. Each must have two values. A column that does not depend on the first choice, such as "common" or "rare",
is refused as the state. Only the first choice is scored. With V the value of the second-stage choice that was made, and
all values starting at ½:

    logit = beta (weight Q_based + (1 − weight) Q_free) + perseveration [this response was the last one made]
    Q_based = the mean of the two states' best V, weighted by the chance that this response leads to each
    Q_free += alpha_first (V − Q_free + eligibility (r − V))
    V += alpha_second (r − V)

A response leads to its usual state with probability `common`, an option that is 0.7 by default. Which state is usual is
counted from the session so far, so it may differ between participants.
"""

from typing import Annotated

import numpy as np
import scipy  # which loads `stats` on first use

from inherited_learned.components.options import number, whole
from inherited_learned.data.trial_arrays import Trials
from inherited_learned.envs.agents import LAPSE, STIMULI, TWO_RESPONSES, UNIT_REWARDS, Agent, Parameter, share
from inherited_learned.envs.choice_coding import Coding
from inherited_learned.kernels import baselines as kernels
from inherited_learned.kernels.choosing import Pass, Play

_PERSEVERATION = Parameter(0.3, -10, 10)
_SPEEDS = ("fast", "slow")


def forgetting() -> Agent:
    """Q-learning that forgets, and tends to repeat its last response."""
    parameters = {
        "alpha": share(0.4),
        "beta": Parameter(4, 0, 50),
        "initial": share(0.3),
        "decay": share(0.15),
        "perseveration": _PERSEVERATION,
    }
    return Agent(
        "Forgetting Q-learning",
        kernels.forgetting,
        parameters,
        lambda responses: tuple(f"q_{k}" for k in range(responses)),
        (UNIT_REWARDS,),
        reward_levels=("initial",),
        reward_weights=("beta",),
    )


def gql() -> Agent:
    """Generalised Q-learning (Dezfouli et al., 2019). A slow rate is a share of the fast one, so they cannot swap."""
    rates = {"phi": 0.7, "phi_ratio": 0.15, "chi": 0.6, "chi_ratio": 0.1}
    weights = {"beta_fast": 1.0, "beta_slow": 3.0, "kappa_fast": -0.7, "kappa_slow": 1.5}
    weights |= {f"c_{choices}_{rewards}": 0.0 for choices in _SPEEDS for rewards in _SPEEDS}
    parameters = {name: share(rate) for name, rate in rates.items()}
    parameters |= {name: Parameter(weight, -100, 100) for name, weight in weights.items()}

    def names(responses: int) -> tuple[str, ...]:
        return tuple(f"{kind}_{speed}_{k}" for k in range(responses) for kind in "qh" for speed in _SPEEDS)

    on_rewards = tuple(name for name in weights if not name.startswith("kappa"))
    return Agent("GQL", kernels.gql, parameters, names, (UNIT_REWARDS,), reward_weights=on_rewards)


def hidden_context() -> Agent:
    """Learns each stimulus's right response, and infers when they have all reversed."""
    parameters = {
        "hazard": Parameter(0.06, 1e-4, 0.5),
        "reliability": Parameter(0.9, 0.5, 0.9999),
        "decay": Parameter(0.01, 0, 0.5),
        "beta": Parameter(4, 0, 50),
        "perseveration": _PERSEVERATION,
        "lapse": LAPSE,
    }
    return Agent(
        "Hidden context",
        kernels.context,
        parameters,
        lambda _: ("belief", "mapping"),
        (STIMULI,),
        one_response_pays=True,
        graded=True,
        check=_one_loss,
    )


def _one_loss(trials: Trials, coding: Coding) -> str | None:
    """Only the lowest reward is read as a wrong response, so a smaller loss would pass for a right one."""
    losses = trials.raw_reward[(trials.choice >= 0) & (trials.raw_reward <= 0)]
    return "the same reward for every wrong response" if len(np.unique(losses)) > 1 else None


def two_step(common: Annotated[float, number("a probability above 0.5", gt=0.5, le=1)] = 0.7) -> Agent:
    """Model-free and model-based values, mixed. `common` is how often a response leads to its usual state."""
    parameters = {
        "alpha_first": share(0.5),
        "alpha_second": share(0.4),
        "eligibility": share(0.6),
        "weight": share(0.5),
        "beta": Parameter(6, 0, 50),
        "perseveration": _PERSEVERATION,
    }

    def kernel(values: np.ndarray, trials: Trials, play: Play, out: Pass) -> None:
        if trials.after.shape not in ((len(trials.choice), 1), (len(trials.choice), 2)) or (trials.after > 1).any():
            raise ValueError("trials.after must hold each trial's state, and any second choice, as 0, 1 or NaN.")
        kernels.two_step(np.append(values, common), trials, play, out)

    names, needs = ("model_free", "model_based"), (TWO_RESPONSES, UNIT_REWARDS)
    return Agent(
        "Two-step hybrid", kernel, parameters, lambda _: names, needs, check=_second_stage, reward_weights=("beta",)
    )


def _second_stage(trials: Trials, coding: Coding) -> str | None:
    if not 1 <= len(coding.after) <= 2 or any(len(column.values) != 2 for column in coding.after):
        return (
            "env.after=[STATE] or [STATE,CHOICE]: the second-stage state and any choice made there, each with two "
            "values, and named in env.categorical too if those are numbers"
        )
    # Each episode counts by itself, since which response leads where may differ between participants.
    known = np.flatnonzero((trials.choice >= 0) & ~np.isnan(trials.after[:, 0]))
    counts = np.zeros((len(trials.offsets) - 1, 2, 2))
    episode = np.searchsorted(trials.offsets, known, side="right") - 1
    np.add.at(counts, (episode, trials.choice[known], trials.after[known, 0].astype(np.int64)), 1)
    margins = counts.sum(axis=1).prod(axis=1) * counts.sum(axis=2).prod(axis=1)
    counts, margins = counts[margins > 0], margins[margins > 0]
    statistic = (counts.sum(axis=(1, 2)) * np.linalg.det(counts) ** 2 / margins).sum()
    if len(counts) and scipy.stats.chi2.sf(statistic, len(counts)) < 1e-3:
        return None
    return f"the state that was reached first in env.after, and {coding.after[0].name} does not depend on the choice"


def logistic(lags: Annotated[int, whole(1, 20)] = 5) -> Agent:
    """A logistic regression on the choices and rewards of the last `lags` trials."""
    parameters = {"bias": Parameter(0, -20, 20)}
    for lag in range(1, lags + 1):
        weights = {"choice": 0.5 / lag, "reward": 1 / lag, "other_choice": 0, "other_reward": 0}
        parameters |= {f"{name}_{lag}": Parameter(weight, -20, 20) for name, weight in weights.items()}
    return Agent(
        "Logistic regression",
        kernels.logistic,
        parameters,
        lambda responses: tuple(f"logit_{k}" for k in range(1, responses)),
        (UNIT_REWARDS,),
    )
