"""Tell what a recurrent network learned from what it inherited from its inputs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inherited_learned import statistics
    from inherited_learned.auditing.dynamics.search import fixed_points
    from inherited_learned.auditing.gym_returns import gym_returns
    from inherited_learned.auditing.many import audit_many
    from inherited_learned.auditing.networks import audit
    from inherited_learned.auditing.report.report import Report
    from inherited_learned.auditing.states import audit_states
    from inherited_learned.auditing.statistics.statistic import Statistic
    from inherited_learned.data.episodes import Episodes
    from inherited_learned.data.trials import read_episodes
    from inherited_learned.envs.gym_episodes import collect_episodes
    from inherited_learned.errors import InputError
    from inherited_learned.runs.frames import load_results, sweep
    from inherited_learned.runs.load import load_run

__version__ = "0.1.0"
__all__ = [
    "Episodes",
    "InputError",
    "Report",
    "Statistic",
    "audit",
    "audit_many",
    "audit_states",
    "collect_episodes",
    "fixed_points",
    "gym_returns",
    "load_results",
    "load_run",
    "read_episodes",
    "statistics",
    "sweep",
]

# Imported on first use, so that `import inherited_learned` loads no heavy library.
_HOMES = {
    "Episodes": "data.episodes",
    "InputError": "errors",
    "Report": "auditing.report.report",
    "Statistic": "auditing.statistics.statistic",
    "audit": "auditing.networks",
    "audit_many": "auditing.many",
    "audit_states": "auditing.states",
    "collect_episodes": "envs.gym_episodes",
    "gym_returns": "auditing.gym_returns",
    "fixed_points": "auditing.dynamics.search",
    "load_results": "runs.frames",
    "load_run": "runs.load",
    "read_episodes": "data.trials",
    "sweep": "runs.frames",
}


def __getattr__(name: str) -> Any:
    if name == "statistics":
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
