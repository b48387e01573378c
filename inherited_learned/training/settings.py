"""The keys under `train` that several kinds of task share. The YAML files give their meanings."""

from typing import Annotated

from pydantic import AfterValidator

from inherited_learned.components.options import Count, Flag, FromZero, Options, Positive, number
from inherited_learned.data.episodes import Episodes

Criterion = Annotated[float, number("a number")] | None  # the validation score at which training ends


class Training(Options):
    """What every kind has."""

    epochs: Count = 200
    lr: Positive = 3e-4
    batch_size: Count = 64
    validate_every: Count = 5
    weight_decay: Annotated[FromZero | None, AfterValidator(lambda rate: rate or None)] = None


class ClippedTraining(Training):
    """For a `Model`, whose gradient is clipped by its norm."""

    clip_norm: Positive = 1.0
    fused: Flag = True


class TrainSettings(ClippedTraining):
    """For supervised training on episodes. The defaults are the first paper's Table 10."""

    chunk_length: Count = 200
    carry_state: Flag = False  # continue each chunk from the last one's detached state, instead of from zero

    def sequences(self, episodes: Episodes) -> Episodes:
        """The stretches that the network sees from one reset to the next."""
        return episodes if self.carry_state else episodes.chunked(self.chunk_length)
