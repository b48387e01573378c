"""Call the score that an environment carries, and check what it returns."""

import numpy as np

from inherited_learned.components.component import Component
from inherited_learned.data.arrays import as_array
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.scores import CONVENTION, TaskScore, score_of
from inherited_learned.errors import InputError


def own_score(env: Component) -> TaskScore | None:
    """As a function whose mistakes name the environment's file; or None."""
    score = score_of(env.function)
    if score is None:
        return None

    def checked(outputs: np.ndarray, episodes: Episodes) -> float:
        with env.blamed(CONVENTION):
            value = as_array(score(outputs.copy(), episodes))
            if value.size != 1 or value.dtype.kind not in "biuf":
                raise InputError(f"Its score returned {value.dtype} of shape {value.shape}. {CONVENTION}")
            if np.isnan(value).any():
                raise InputError(
                    "Its score is NaN. Return a number whatever the outputs are, such as 0 for no response."
                )
        return float(value.item())

    return checked
