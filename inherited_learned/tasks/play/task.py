"""A run in which an agent learns from rewards, in a Gymnasium environment."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import gymnasium
import numpy as np
from torch import nn

from inherited_learned.analysis.findings import Findings
from inherited_learned.auditing.engine import Audit
from inherited_learned.components.component import Component
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.splits import hold_out_fraction
from inherited_learned.envs.episode_dataset import EpisodeDataset, arrays_of, labels_in
from inherited_learned.errors import InputError, NothingToAudit, UserCodeError, describe
from inherited_learned.models.model import Model
from inherited_learned.models.policies import Policy
from inherited_learned.models.seeding import seeded
from inherited_learned.runs.config.identity import Analysis
from inherited_learned.runs.config.sections import Analysing
from inherited_learned.runs.config.settings import Settings, typed
from inherited_learned.runs.config.tasks import environment_of
from inherited_learned.runs.own_score import own_score
from inherited_learned.runs.policy_audit import Policies, policy_audit, policy_keywords
from inherited_learned.runs.policy_task import PolicyTask
from inherited_learned.runs.storage.stages import Stage, cached
from inherited_learned.runs.task import sections_with
from inherited_learned.tasks.play.acting import Experience, play, policy_of
from inherited_learned.tasks.play.critic import Critic
from inherited_learned.tasks.play.labels import with_some_labels
from inherited_learned.tasks.play.ppo import PPO
from inherited_learned.tasks.play.settings import PlayAnalysis, PlayEnvironment, PlayTraining
from inherited_learned.tasks.play.world import World

_CONVENTION = "It is called with the keys of its YAML file, and must return a new gymnasium.Env each time."
_SAMPLE_EPISODES, _SAMPLE_STEPS = 4, 50  # of random play, by which the environment is tried and known again
_INPUT_GAIN = 2.0
_MOST_STEPS = 100_000  # that the audit takes from each side of its split


@dataclass(frozen=True, eq=False)
class PlaySample(EpisodeDataset):
    """A little random play, which shows the shapes of the inputs and the actions."""

    @property
    def digest(self) -> str:
        """The settings say what the environment is."""
        return ""


class PlayTask(PolicyTask[EpisodeDataset, PlayTraining]):
    """The network is the actor, and a critic reads its states. After training it plays the episodes of its audit."""

    name = "play"
    common = "play"
    returns = gymnasium.Env
    sections = sections_with(env=PlayEnvironment, train=PlayTraining, analysis=PlayAnalysis)
    data_depends_on = ("train.feedback", "train.max_steps")
    calls_env = True

    @classmethod
    def dataset(cls, returned: gymnasium.Env, settings: Settings) -> PlaySample:
        """This also tries the environment."""
        env, training = environment_of(settings), typed(PlayTraining, settings, "train")
        world = _world(env, training)
        world.max_steps = min(world.max_steps, _SAMPLE_STEPS)

        def at_random() -> Experience:
            with env.blamed(_CONVENTION), seeded(0):
                return play(world, partial(_indifferent, world.actions), range(_SAMPLE_EPISODES), greedy=False)

        try:
            first, again = at_random(), at_random()
        except (AttributeError, ImportError, TypeError, ValueError) as error:  # in a library's environment
            if isinstance(error, InputError | UserCodeError):
                raise
            fix = "Check env.arguments, or upgrade the package that it comes from."
            raise InputError(f"{env.title} failed in random play ({describe(error)[:200]}). {fix}") from error
        is_same = np.array_equal(first.episodes.observations, again.episodes.observations)
        if not (is_same and np.array_equal(first.rewards, again.rewards)):
            raise InputError(
                f"{env.title}: the same seed gave another episode, so no run could be repeated or resumed. In `reset`, "
                "call super().reset(seed=seed), draw from self.np_random, and keep nothing from earlier episodes."
            )
        sample = replace(first.recording(), action_names=tuple(str(world.action(at)) for at in range(world.actions)))
        return PlaySample(sample, np.zeros(len(sample), dtype=bool), "simulated", cls.name)

    @classmethod
    def unpack(cls, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> PlaySample:
        """As the data set does."""
        return PlaySample.unpack(arrays, header, cls.name)

    def untrained(self, seed: int) -> Model:
        """A policy, with its critic as a submodule."""
        features = self.data.episodes.observations.shape[1]
        model = self.policy(features, self.data.actions, seed)
        with seeded(seed + 2**32):
            model.critic = Critic(model.hidden_size)
            if isinstance(model, Policy):  # with PyTorch's weaker default, it settles on ignoring its inputs
                nn.init.normal_(model.embed.weight, std=_INPUT_GAIN / features**0.5)
        return model

    def cpu_reason(self, model: Model) -> str:
        """A GPU would wait for the environments."""
        return "an agent plays one step at a time, in environments that run on the CPU"

    def objective(self, model: Model) -> PPO:
        """In copies of the environment."""
        return PPO(model, self.settings, self.world, own_score(self.environment))

    def try_out(self, analysis: Analysing) -> bool:
        """Also the labels that the analysis names, and a user's own score."""
        assert isinstance(analysis, PlayAnalysis)
        score = None if self.environment.is_builtin else own_score(self.environment)
        if score or analysis.labels:
            policy = partial(_indifferent, self.world.actions)
            with self.environment.blamed(_CONVENTION), seeded(0):
                played = play(self.world, policy, range(_SAMPLE_EPISODES), greedy=False, labelled=True)
            analysis.kinds_in(with_some_labels(played.recording(), self.world.observed))
            if score:
                score(played.probabilities, played.recording())
        return super().try_out(analysis)

    @property
    def environment(self) -> Component:
        """An id such as `module:Name-v0` has Gymnasium import that module, which needs trust."""
        env = self.trusted(environment_of(self.params))
        if ":" in str(env.options.get("id")) and not self.trust_code:
            raise InputError(
                f"{self.title} has env.id={env.options['id']}, which would import that module. If you trust it, pass "
                "trust_code=True to load_run, or add trust_code=true to the command."
            )
        return env

    @cached_property
    def world(self) -> World:
        """The run's environment."""
        return _world(self.environment, self.settings)

    @property
    def episodes(self) -> Episodes:
        """Those that the trained agent plays, for the run's last analysis."""
        return self.recorded(self.last_analysis_settings())

    def recorded(self, settings: PlayAnalysis, *, writable: bool = False) -> Episodes:
        """From the folder, if an analysis has stored them."""

        def record() -> Findings:
            agent, seeds = self.policies(settings).trained, _seeds(settings, 0, settings.episodes)
            with seeded(settings.seed), agent.analysed():
                played = play(self.world, policy_of(agent), seeds, greedy=self.settings.greedy, labelled=True)
            return Findings({}, arrays_of(with_some_labels(played.recording(), self.world.observed)))

        name = f"played-{settings.episodes}-{settings.seed}{'-noise' if settings.noise else ''}.npz"
        path = self.folder.path / name
        arrays = (cached(record, path) if writable or path.exists() else record()).arrays
        return Episodes(arrays["observations"], arrays["offsets"], arrays["actions"], labels_in(arrays))

    def returns_of(self, settings: PlayAnalysis, network: Model) -> np.ndarray:
        """An audit's `evaluate`: the same episodes at each call, which the probes were not fitted to."""
        seeds = _seeds(settings, settings.episodes, settings.lesion_episodes)
        return play(self.world, policy_of(network), seeds, greedy=self.settings.greedy).returns

    def steps(self, analysis: Analysis) -> dict[str, Stage]:
        """The episodes are recorded first, at any level but `none`."""
        if analysis.reaches("quick"):
            self.recorded(self.analysis_settings(analysis), writable=True)
        return super().steps(analysis)

    def engine(self, policies: Policies, settings: PlayAnalysis, **options: Any) -> Audit:
        """Probes are fitted to the recorded episodes, and swaps and lesions are judged by the return."""
        episodes = self.recorded(settings)
        if not (episodes.labels or options["statistics"]):
            raise NothingToAudit("This run has nothing to audit. Have its environment put labels in `info`.")
        distinct = {each.tobytes() for each in np.split(episodes.observations, episodes.offsets[1:-1])}
        if len(distinct) == 1:
            raise NothingToAudit("The agent plays the very same episode every time. Set train.greedy=false.")
        return policy_audit(
            policies,
            episodes,
            hold_out_fraction(len(episodes), 0.5, settings.seed),
            labels=settings.kinds_in(episodes),
            most_steps=_MOST_STEPS,
            evaluate=partial(self.returns_of, settings),
            **options,
        )

    def audit_keywords(self, model: Model, episodes: Episodes) -> tuple[Episodes, dict[str, Any]]:
        """With the loop closed."""
        settings = self.last_analysis_settings()
        shown, keywords = policy_keywords(episodes, settings.asked_of(episodes))
        return shown, keywords | {"evaluate": partial(self.returns_of, settings)}


def _world(env: Component, settings: PlayTraining) -> World:
    with env.blamed(_CONVENTION):
        return World(env, feedback=settings.feedback, max_steps=settings.max_steps)


def _indifferent(actions: int, inputs: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.zeros((len(inputs), actions))


def _seeds(settings: PlayAnalysis, first: int, count: int) -> list[int]:
    """Above those of validation, and below those of training."""
    start = int(np.random.default_rng(settings.seed).integers(2**20, 2**29)) + first
    return list(range(start, start + count))
