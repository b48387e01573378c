"""The keys of an agent's run. conf/common/play.yaml gives their meanings."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from inherited_learned.components.options import Count, Flag, Fraction, FromZero, Options, Probability, whole
from inherited_learned.runs.config.sections import LabelAnalysis
from inherited_learned.training.settings import ClippedTraining, Criterion

_Episodes = Annotated[int, whole(10, 20_000)]


class PlayEnvironment(Options):
    """An agent's data are always simulated, and a file may say so."""

    simulated: Annotated[Literal[True] | None, AfterValidator(lambda _: None)] = None


class PlayTraining(ClippedTraining):
    """Those of PPO, and of how the agent meets its environment."""

    batch_size: Annotated[int, whole(1, 4096)] = 16
    epoch_steps: Count = 10
    passes: Annotated[int, whole(1, 100)] = 4
    clip_ratio: Fraction = 0.2
    discount: Probability = 0.99
    gae_lambda: Probability = 0.95
    entropy: FromZero = 0.01
    value_weight: FromZero = 0.5
    feedback: Flag = True
    max_steps: Count | None = None
    greedy: Flag = True
    validation_episodes: _Episodes = 64
    stop_at: Criterion = None


class PlayAnalysis(LabelAnalysis):
    """An audit with the loop closed."""

    episodes: _Episodes = 400
    lesion_episodes: _Episodes = 200
