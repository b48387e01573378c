"""The keys of a run on plain episodes. The files in conf/common/ give their meanings."""

from typing import Literal

from inherited_learned.components.options import Count, Flag
from inherited_learned.runs.config.sections import RandomSplit
from inherited_learned.training.settings import Criterion, TrainSettings


class EpisodeSplit(RandomSplit):
    """Plain episodes do not say where they came from, so a key does."""

    split_by: Literal["episode", "group"] | None = None
    simulated: Flag | None = None


class EpisodeTraining(TrainSettings):
    """Passes through one set of episodes."""

    stop_at: Criterion = None


class FreshTraining(EpisodeTraining):
    """New trials for each batch."""

    epoch_steps: Count = 25
