"""States that never vary, or have underflowed, hold nothing. Beside them any network would seem to have learned."""

import numpy as np

from inherited_learned.auditing.measures.measure import Measure, Traced

_DIGITS_LOST = 1e3  # times the least normal float: below it, differences between states are rounded away


class Constancy(Measure):
    """Its reading is why the network is no fair baseline; or empty."""

    def read(self, traced: Traced) -> str:
        """From the range of each unit."""
        states = traced.states
        if np.ptp(states, axis=0).max() > _DIGITS_LOST * np.finfo(states.dtype).tiny:
            return ""
        return (
            f"the states of {traced.network.words} are constant, or have underflowed, so any network would beat it. "
            "Compare with untrained networks whose states vary, such as those with a larger initial gain"
        )
