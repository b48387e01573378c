"""Whether the cognitive models' fits recover their own parameters, and tell the models apart. All data is simulated.

The arguments are the data sets that each model makes (20), and how many of those every model is fitted to (5).
It exits with an error if some model is chosen for another's data more often than that one itself.
"""

import sys
from collections import Counter
from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit
from scipy.stats import spearmanr

from inherited_learned.analysis.findings import stream
from inherited_learned.components.component import Component
from inherited_learned.data.trial_arrays import Trials
from inherited_learned.envs import schedules
from inherited_learned.envs.agents import Agent
from inherited_learned.envs.choice_dataset import payoffs_of, trials_of
from inherited_learned.kernels.choosing import Play
from inherited_learned.training.cognitive import fit_pooled

Task = Callable[[np.random.Generator], tuple[Trials, Play]]


def bandit(rng: np.random.Generator) -> tuple[Trials, Play]:
    """20 episodes of 200 trials."""
    episodes = schedules.bandit(20, 200, 0.1, rng)[0]
    return trials_of(episodes), Play(payoffs_of(episodes).astype(float), rng.random(episodes.steps))


def reversal(rng: np.random.Generator) -> tuple[Trials, Play]:
    """8 episodes of 512 trials."""
    episodes = schedules.reversal(8, rng)[0]
    return trials_of(episodes), Play(payoffs_of(episodes).astype(float), rng.random(episodes.steps))


def two_step(rng: np.random.Generator) -> tuple[Trials, Play]:
    """The bandit's arms are second-stage states, and each response leads to its own on 70% of the trials."""
    trials, play = bandit(rng)
    reached = np.arange(2) ^ (rng.random(play.payoffs.shape) < 0.3)
    payoffs = np.take_along_axis(play.payoffs, reached, axis=1)
    return trials._replace(after=np.zeros((len(reached), 1))), Play(payoffs, play.draws, reached.astype(float))


TASKS: dict[Task, tuple[str, ...]] = {
    bandit: ("q_learning", "actor_critic", "filter", "forgetting", "gql", "logistic"),
    reversal: ("forgetting", "context", "sr", "logistic"),
    two_step: ("forgetting", "two_step", "logistic"),
}


def drawn(agent: Agent, rng: np.random.Generator) -> dict[str, float]:
    """Within ±1 of each default: on the logit of its place in its range, or plainly for a weight of either sign."""
    found = {}
    for name, (default, low, high) in agent.parameters.items():
        shift, place = rng.uniform(-1, 1), (default - low) / (high - low)
        found[name] = default + shift if low < 0 else low + (high - low) * expit(logit(place) + shift)
    return found


def table(heading: list[str], rows: list[list[str]]) -> str:
    """As Markdown."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows)) + "\n"


def main(data_sets: int = 20, compared: int = 5) -> int:
    """Prints a confusion matrix for each task, and then each parameter's rank correlation with the truth."""
    recovery: dict[str, str] = {}
    sound = True
    for task, names in TASKS.items():
        agents, rows = {name: Component.builtin("cognitive", name)() for name in names}, []
        for maker, agent in agents.items():
            rng, chosen, pairs = stream(0, f"{task.__name__} {maker}"), Counter[str](), []
            for number in range(compared if maker in recovery else max(data_sets, compared)):
                true = drawn(agent, rng)
                trials = agent.play_on(*task(rng), true)
                fits = {name: fit_pooled(agents[name], trials, 2) for name in (names if number < compared else [maker])}
                own = fits[maker]
                pairs.append({name: (true[name], own.fit.parameters[name]) for name in own.model.free})
                if number < compared:
                    chosen[max(fits, key=lambda name: fits[name].best.at.value - len(fits[name].model.free))] += 1
            rho = {name: spearmanr([pair[name] for pair in pairs]).statistic for name in pairs[0]}
            recovery.setdefault(maker, ", ".join(f"{name} {value:.2f}" for name, value in rho.items()))
            rows.append([maker, *(str(chosen[name]) for name in names)])
            sound &= chosen[maker] == max(chosen.values())
        print(table([f"{task.__name__}: made by", *names], rows), flush=True)
    print(table(["Model", f"Spearman's ρ over {data_sets} data sets"], [list(row) for row in recovery.items()]))
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
