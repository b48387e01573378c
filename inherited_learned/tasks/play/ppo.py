"""Proximal policy optimisation (Schulman et al., 2017) on whole episodes, for a network with any kind of memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.signal import lfilter
from scipy.special import log_softmax
from torch import Tensor

from inherited_learned.envs.scores import TaskScore
from inherited_learned.models.batch import Batch, Batcher, single_step
from inherited_learned.models.model import Model
from inherited_learned.models.seeding import seeded
from inherited_learned.tasks.play.acting import Experience, play, policy_of
from inherited_learned.tasks.play.critic import Critic
from inherited_learned.tasks.play.settings import PlayTraining
from inherited_learned.tasks.play.world import World
from inherited_learned.training.loop import Losses, Metrics, Objective, clip_norm

_TRAINING_SEEDS = 2**30  # the least; those of validation and of the audit lie below


class Targets(NamedTuple):
    """What the passes over one batch share. Each has one value for each step that has an action."""

    advantages: Tensor  # standardised
    returns: Tensor  # in the critic's units
    old_logs: Tensor  # the log-probability with which the action was taken


@dataclass(eq=False)
class Round:
    """One batch of episodes, with the seed of any noise that the network drew as it played them."""

    experience: Experience
    noise_seed: int
    targets: Targets | None = None  # set in the first pass, which has the critic's values from before any update


class PPO(Objective[Model, PlayTraining]):
    """L = mean[−min(ρÂ, clip(ρ)Â) + c(V − G)² − βH], where ρ is an action's probability over what it was when taken."""

    def __init__(self, model: Model, settings: PlayTraining, world: World, score: TaskScore | None = None) -> None:
        super().__init__(model, settings)
        critic = model.get_submodule("critic")
        assert isinstance(critic, Critic)
        self._critic, self._world, self._score, self._returns = critic, world, score, list[float]()

    def batches(self, epoch: int, rng: np.random.Generator) -> Iterator[Round]:
        """Each is played by the network as it now is, and comes once for each pass."""
        self._returns = []
        for _ in range(self.settings.epoch_steps):
            noise_seed, *seeds = rng.integers(_TRAINING_SEEDS, 2**31, size=1 + self.settings.batch_size).tolist()
            torch.manual_seed(noise_seed)
            played = Round(play(self._world, policy_of(self.model), seeds, greedy=False), noise_seed)
            self._returns += played.experience.returns.tolist()
            for _ in range(self.settings.passes):
                yield played

    def backward(self, batch: Round) -> Losses:
        """Through whole episodes."""
        settings, experience = self.settings, batch.experience
        states, logits, penalty = self.replayed(batch)
        values = self._critic(states)
        if batch.targets is None:
            batch.targets = self._targets(experience, values.detach().cpu().numpy())
        acted = torch.from_numpy(np.flatnonzero(experience.acted)).to(values.device)
        actions = torch.from_numpy(experience.episodes.require_actions()).to(values.device)[acted]
        logs = logits[acted].T.contiguous().log_softmax(dim=0)  # many times faster than along a short last axis
        advantages, returns, old_logs = batch.targets
        ratios = (logs.gather(0, actions[None])[0] - old_logs).exp()
        clipped = ratios.clamp(1 - settings.clip_ratio, 1 + settings.clip_ratio)
        gain = torch.minimum(ratios * advantages, clipped * advantages)
        entropy = -(logs.exp() * logs).sum(dim=0)
        loss = (settings.value_weight * (values[acted] - returns).square() - gain - settings.entropy * entropy).sum()
        ((loss + penalty) / len(acted)).backward()
        clip_norm(self.model, settings.clip_norm)
        return Losses(loss.item(), penalty.item(), len(acted))

    def end_epoch(self, epoch: int) -> Metrics:
        """The mean return of its episodes."""
        return {"train/return": float(np.mean(self._returns))}

    def validate(self) -> Metrics:
        """On the same seeds each time, which training never has."""
        seeds = range(self.settings.validation_episodes)
        with seeded(0), self.model.analysed():
            policy = policy_of(self.model)
            played = play(self._world, policy, seeds, greedy=self.settings.greedy, labelled=self._score is not None)
        metrics = {"return": float(played.returns.mean())}
        if self._score:
            metrics["score"] = self._score(played.probabilities, played.recording())
        return metrics | ({"share_cut": float(played.is_cut.mean())} if played.is_cut.any() else {})

    def replayed(self, batch: Round) -> tuple[Tensor, Tensor, Tensor]:
        """The states and logits in the episodes' own order, and the summed penalty. Any noise is as in play."""
        episodes, device = batch.experience.episodes, self.model.device
        if self._is_random:
            torch.manual_seed(batch.noise_seed)
            parts = list(self._stepwise(batch.experience))
        else:
            packed = Batcher.once(episodes, device).batch(np.arange(len(episodes)))
            parts = [self._part(packed, None, packed.rows)[0]]
        rows, states, logits, penalties = (torch.cat(each) for each in zip(*parts, strict=True))
        order = torch.empty_like(rows).scatter_(0, rows, torch.arange(len(rows), device=device))
        return states.index_select(0, order), logits.index_select(0, order), penalties.sum()

    def _stepwise(self, experience: Experience) -> Iterator[tuple[Tensor, ...]]:
        """With the very calls of the play, so that the same seed gives each step the same noise."""
        episodes, device = experience.episodes, self.model.device
        inputs, lengths = torch.from_numpy(episodes.observations).to(device), episodes.lengths
        for part in self._world.in_parts(range(len(episodes))):
            running, carry = np.array(part), None
            for time in range(lengths[running].max()):
                if carry is not None and not (going := lengths[running] > time).all():
                    running, carry = running[going], carry[torch.from_numpy(going)]
                rows = torch.from_numpy(episodes.offsets[running] + time).to(device)
                found, carry = self._part(single_step(inputs[rows]), carry, rows)
                yield found

    def _part(self, batch: Batch, carry: Tensor | None, rows: Tensor) -> tuple[tuple[Tensor, ...], Tensor]:
        trace, penalty = self.model.penalised(batch, carry)
        charged = trace.logits.new_zeros(1) if penalty is None else penalty.reshape(1)
        return (rows, trace.states, trace.logits, charged), trace.carry

    @cached_property
    def _is_random(self) -> bool:
        """Whether the network draws noise or dropout in training."""
        inputs = torch.ones(64, self._world.features, device=self.model.device)
        with torch.no_grad():
            return not torch.equal(*(self.model.step(single_step(inputs)).logits for _ in range(2)))

    def _targets(self, experience: Experience, predicted: np.ndarray) -> Targets:
        mean, sd = self._critic.scale()
        values, acted = mean + sd * predicted.astype(np.float64), experience.acted
        advantages = advantages_of(experience, values, self.settings.discount, self.settings.gae_lambda)[acted]
        returns = advantages + values[acted]
        self._critic.observe(returns)
        mean, sd = self._critic.scale()
        logs = log_softmax(experience.logits[acted], axis=1)
        old_logs = logs[np.arange(len(logs)), experience.episodes.require_actions()[acted]]
        standard = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        arrays = standard, (returns - mean) / sd, old_logs
        return Targets(*(torch.as_tensor(each, dtype=torch.float32, device=self.model.device) for each in arrays))


def advantages_of(experience: Experience, values: np.ndarray, discount: float, gae_lambda: float) -> np.ndarray:
    """(steps,): Aₜ = δₜ + γλAₜ₊₁, where δₜ = rₜ + γVₜ₊₁ − Vₜ.

    After a termination V is 0. After a truncation it is the value of the further step, which has no δ of its own.
    """
    episodes = experience.episodes
    following = np.append(values[1:], 0.0)
    following[episodes.offsets[1:] - 1] = 0
    errors = np.where(experience.acted, experience.rewards + discount * following - values, 0)
    backwards = np.zeros((len(episodes), episodes.lengths.max()))
    places = episodes.episode_index, backwards.shape[1] - 1 - episodes.clock
    backwards[places] = errors
    return lfilter([1], [1, -discount * gae_lambda], backwards, axis=1)[places]
