"""How fast agents learn with their defaults: the bandit beside sb3-contrib's RecurrentPPO, the T-maze, and CartPole.

Times are processor seconds on one thread, and ours include validation. The bandit's return is an oracle's less the
regret, with greedy actions, on 2,000 episodes that neither training nor validation had.
"""

import time

import gymnasium
import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarks.calibration import row
from benchmarks.tasks import task_of
from inherited_learned.envs.meta_bandit import MetaBandit, expected_return
from inherited_learned.runs.task import Task
from inherited_learned.tasks.play.acting import Policy, play, policy_of
from inherited_learned.training.loop import one_thread

SECONDS, LEAST_RETURN, LEAST_IN_TMAZE = 90, 63.5, 0.95
TEST_SEEDS = range(10**5, 10**5 + 2000)


class WithFeedback(gymnasium.Wrapper):
    """The inputs that our agent gets: the time, the last action and the last reward."""

    def __init__(self) -> None:
        super().__init__(MetaBandit(100))
        self.observation_space = gymnasium.spaces.Box(0, 1, (4,))

    def reset(self, **options):
        seen, _ = self.env.reset(**options)
        return np.array([seen[0], 0, 0, 0], dtype=np.float32), {}

    def step(self, action):
        seen, reward, terminated, truncated, _ = self.env.step(int(action))
        return (
            np.array([seen[0], action == 0, action == 1, reward], dtype=np.float32),
            reward,
            terminated,
            truncated,
            {},
        )


class Until(BaseCallback):
    """Ends training at a processor time."""

    def __init__(self, deadline: float) -> None:
        super().__init__()
        self.deadline = deadline

    def _on_step(self) -> bool:
        return time.process_time() < self.deadline


def ours(env: str, seed: int) -> tuple[Task, torch.nn.Module, float, float]:
    """The run, its agent, its last validation return and its seconds. The bandit is stopped when its time is up."""
    task = task_of(f"env={env}", f"seed={seed}")
    model, began, last = task.untrained(seed), time.process_time(), np.nan
    for metrics in task.train(model, task.optimizer(model), []):
        last = metrics.get("val/return", last)
        if env == "meta_bandit" and time.process_time() - began > SECONDS:
            break
    return task, model.eval(), last, time.process_time() - began


def theirs(seed: int) -> Policy:
    """With a shared LSTM, our batch, discount, λ, entropy and input weights, and four passes of two minibatches."""
    network = {"lstm_hidden_size": 48, "shared_lstm": True, "enable_critic_lstm": False, "net_arch": []}
    learning = {"learning_rate": 0.01, "gamma": 0.9, "gae_lambda": 0.5, "ent_coef": 0.03, "n_epochs": 4}
    sizes = {"n_steps": 100, "batch_size": 3200, "policy_kwargs": network}
    agent = RecurrentPPO(
        "MlpLstmPolicy", DummyVecEnv([WithFeedback] * 64), seed=seed, device="cpu", **learning, **sizes
    )
    torch.nn.init.normal_(agent.policy.lstm_actor.weight_ih_l0)
    agent.learn(10**9, Until(time.process_time() + SECONDS))
    state = None

    def policy(inputs: np.ndarray, places: np.ndarray) -> np.ndarray:
        nonlocal state
        actions, state = agent.predict(inputs, state if len(places) else None, deterministic=True)
        return np.eye(2)[actions]

    return policy


def tested(task: Task, policy: Policy) -> float:
    """The bandit's return."""
    played = play(task.world, policy, TEST_SEEDS, greedy=True, labelled=True)
    return expected_return(played.probabilities, played.recording())


def main() -> None:
    """Print a table, and fail if a bound is missed."""
    row("Environment", "Agent", "Seconds", "Return, by seed", "Median")
    row(*["---"] * 5)

    def shown(env: str, agent: str, seconds: float, returns: list[float]) -> None:
        row(env, agent, f"{seconds:.0f}", ", ".join(f"{each:.2f}" for each in returns), f"{np.median(returns):.2f}")

    found = {}
    for env, seeds in (("meta_bandit", 3), ("passive_tmaze", 5), ("gym", 5)):
        tasks, models, returns, seconds = zip(*(ours(env, seed) for seed in range(seeds)), strict=True)
        found[env] = list(returns)
        if env == "meta_bandit":
            found[env] = [tested(tasks[0], policy_of(model)) for model in models]
            shown(env, "RecurrentPPO", SECONDS, [tested(tasks[0], theirs(seed)) for seed in range(seeds)])
        shown("CartPole" if env == "gym" else env, "ours", max(seconds), found[env])
    if np.median(found["meta_bandit"]) < LEAST_RETURN or sorted(found["passive_tmaze"])[1] < LEAST_IN_TMAZE:
        raise SystemExit("An agent is short of its bound.")


if __name__ == "__main__":
    with one_thread():
        main()
