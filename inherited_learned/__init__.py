"""Tell what a recurrent network learned from what it inherited from its inputs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inherited_learned import baselines, statistics
    from inherited_learned.auditing.audit import audit
    from inherited_learned.auditing.baselines.baseline import Baseline
    from inherited_learned.auditing.contrast import Reading
    from inherited_learned.auditing.many import audit_many
    from inherited_learned.auditing.measures.measure import Measure
    from inherited_learned.auditing.measures.statistics.statistic import Statistic
    from inherited_learned.auditing.parts import states, trace, twins
    from inherited_learned.auditing.report.grid import ReportGrid
    from inherited_learned.auditing.report.report import Report
    from inherited_learned.auditing.states import audit_states
    from inherited_learned.auditing.timeline import Timeline
    from inherited_learned.data.download import fetch
    from inherited_learned.data.episodes import Episodes
    from inherited_learned.data.trials import read_episodes
    from inherited_learned.data.words import control_task
    from inherited_learned.dynamics.search import fixed_points
    from inherited_learned.envs.scores import scored_by
    from inherited_learned.errors import InputError
    from inherited_learned.networks.torch.gym_recording import collect_episodes
    from inherited_learned.networks.torch.gym_returns import gym_returns
    from inherited_learned.reports.summary.comparison import compare
    from inherited_learned.runs.frames import sweep
    from inherited_learned.runs.load import load_run
    from inherited_learned.runs.results import load_results
    from inherited_learned.runs.task import Task
    from inherited_learned.training.examples import ForwardPass
    from inherited_learned.training.loop import Objective

__version__ = "0.2.0"
__all__ = [
    "Baseline",
    "Episodes",
    "ForwardPass",
    "InputError",
    "Measure",
    "Objective",
    "Reading",
    "Report",
    "ReportGrid",
    "Statistic",
    "Task",
    "Timeline",
    "audit",
    "audit_many",
    "audit_states",
    "baselines",
    "collect_episodes",
    "compare",
    "control_task",
    "fetch",
    "fixed_points",
    "gym_returns",
    "load_results",
    "load_run",
    "read_episodes",
    "scored_by",
    "states",
    "statistics",
    "sweep",
    "trace",
    "twins",
]

# Imported on first use, so that `import inherited_learned` loads no heavy library.
_HOMES = {
    "Baseline": "auditing.baselines.baseline",
    "Episodes": "data.episodes",
    "ForwardPass": "training.examples",
    "InputError": "errors",
    "Measure": "auditing.measures.measure",
    "Objective": "training.loop",
    "Reading": "auditing.contrast",
    "Report": "auditing.report.report",
    "ReportGrid": "auditing.report.grid",
    "Statistic": "auditing.measures.statistics.statistic",
    "Task": "runs.task",
    "Timeline": "auditing.timeline",
    "audit": "auditing.audit",
    "audit_many": "auditing.many",
    "audit_states": "auditing.states",
    "collect_episodes": "networks.torch.gym_recording",
    "compare": "reports.summary.comparison",
    "control_task": "data.words",
    "fetch": "data.download",
    "fixed_points": "dynamics.search",
    "gym_returns": "networks.torch.gym_returns",
    "load_results": "runs.results",
    "load_run": "runs.load",
    "read_episodes": "data.trials",
    "scored_by": "envs.scores",
    "states": "auditing.parts",
    "sweep": "runs.frames",
    "trace": "auditing.parts",
    "twins": "auditing.parts",
}


def __getattr__(name: str) -> Any:
    if name in ("baselines", "statistics"):
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
