"""Has the network learned its task? If not, what moves its outputs says nothing of how the task is done."""

import warnings

import numpy as np

from inherited_learned.auditing.contrast import Estimate
from inherited_learned.auditing.measures.lesions.outcomes import ClosedLoop, Outcome
from inherited_learned.auditing.measures.use.effects import mean_over
from inherited_learned.auditing.report.records import Skill
from inherited_learned.networks.scores import Kept


def skill_of(outcome: Outcome, network: int, alpha: float) -> Skill | None:
    """Its score, less that of the best constant output; or None, if nothing says what its task is.

    Where no constant can be scored, in play and for outputs too wide to hold, the states are held at their mean.
    """
    if isinstance(outcome, ClosedLoop) or isinstance(outcome.replays.network.score, Kept):
        return Skill(network, _mean(outcome.intact - outcome.held_still, outcome, alpha), against_constant=False)
    outputs, skills = outcome.replays.outputs(), []
    for task in outcome.scoring.tasks:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            constants = [task(np.tile(each, (len(outputs), 1))) for each in outcome.scoring.constants]
        # A score such as a correlation has no value for a constant.
        if constants := [each for each in constants if np.isfinite(each).any() and not np.isinf(each).any()]:
            skills.append(Skill(network, _mean(task(outputs) - max(constants, key=np.nanmean), outcome, alpha)))
    return max(skills, key=lambda skill: skill.has_learned, default=None)


def _mean(gain: np.ndarray, outcome: Outcome, alpha: float) -> Estimate:
    if gain.ndim == 0:
        return Estimate(float(gain))
    known = np.isfinite(gain)
    return mean_over(gain[known], outcome.unit[known], alpha)
