"""Has the network learned its task? If not, what moves its outputs says nothing of how the task is done."""

import numpy as np

from inherited_learned.auditing.measures.lesions.outcomes import ClosedLoop, Outcome
from inherited_learned.auditing.measures.use.effects import mean_over
from inherited_learned.auditing.report.records import Skill
from inherited_learned.networks.scores import Kept


def skill_of(outcome: Outcome, network: int, alpha: float) -> Skill | None:
    """Its score, less that of the best constant output; or None, if nothing says what its task is.

    Where no constant can be scored, in play and for outputs too wide to hold, the states are held at their mean.
    """
    if isinstance(outcome, ClosedLoop) or isinstance(outcome.replays.network.score, Kept):
        gain, is_constant = outcome.intact - outcome.held_still, False
    elif (task := outcome.scoring.task) is None:
        return None
    else:
        outputs = outcome.replays.outputs()
        constants = [task(np.tile(each, (len(outputs), 1))) for each in outcome.scoring.constants]
        constants = [each for each in constants if np.isfinite(each).any() and not np.isinf(each).any()]
        if not constants:  # as when the score is a correlation
            return None
        gain, is_constant = task(outputs) - max(constants, key=np.nanmean), True
    gain = np.atleast_1d(gain)
    known = np.isfinite(gain)
    units = outcome.unit if len(gain) == len(outcome.unit) else np.zeros(1)
    return Skill(network, mean_over(gain[known], units[known], alpha), is_constant)
