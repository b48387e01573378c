"""Which family a run belongs to."""

from inherited_learned.envs.arena import ArenaTask
from inherited_learned.envs.box import BoxTask
from inherited_learned.envs.choice_task import ChoiceTask
from inherited_learned.envs.episode_task import EpisodeTask
from inherited_learned.envs.task import Task
from inherited_learned.runs.families.arena import ArenaFamily
from inherited_learned.runs.families.box import BoxFamily
from inherited_learned.runs.families.choices import ChoiceFamily
from inherited_learned.runs.families.episodes import EpisodeFamily
from inherited_learned.runs.families.family import Family
from inherited_learned.runs.families.maze import MazeFamily

FAMILIES: dict[type, type[Family]] = {
    Task: MazeFamily,
    ChoiceTask: ChoiceFamily,
    ArenaTask: ArenaFamily,
    BoxTask: BoxFamily,
    EpisodeTask: EpisodeFamily,
}
