"""Which family a run belongs to."""

from inherited_learned.runs.config.schema import CHOICE_ENVS
from inherited_learned.runs.families.arena import ArenaFamily
from inherited_learned.runs.families.choices import ChoiceFamily
from inherited_learned.runs.families.family import Epochs as Epochs
from inherited_learned.runs.families.family import Family
from inherited_learned.runs.families.maze import MazeFamily
from inherited_learned.runs.load import StoredRun


def family_of(run: StoredRun) -> Family:
    env = run.params["env"]
    return ArenaFamily(run) if env == "arena" else ChoiceFamily(run) if env in CHOICE_ENVS else MazeFamily(run)
