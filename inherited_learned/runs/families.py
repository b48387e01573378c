"""Which family a run belongs to."""

from inherited_learned.runs.arena_family import ArenaFamily
from inherited_learned.runs.choice_family import ChoiceFamily
from inherited_learned.runs.family import Epochs as Epochs
from inherited_learned.runs.family import Family
from inherited_learned.runs.load import StoredRun
from inherited_learned.runs.maze_family import MazeFamily
from inherited_learned.runs.schema import CHOICE_ENVS


def family_of(run: StoredRun) -> Family:
    env = run.params["env"]
    return ArenaFamily(run) if env == "arena" else ChoiceFamily(run) if env in CHOICE_ENVS else MazeFamily(run)
