"""A run that is set up as the command line would, to be trained in this process and stored nowhere."""

from pathlib import Path

from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.storage.folder import RunFolder
from inherited_learned.runs.task import Task


def task_of(*overrides: str) -> Task:
    """For one run's overrides."""
    (request,) = compose(overrides)
    return request.kind(RunFolder(Path()), request.settings, request.tasks.build(request.settings), trust_code=True)
