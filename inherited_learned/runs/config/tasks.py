"""Build the task that some settings describe."""

from contextlib import suppress
from typing import Any, get_type_hints

from inherited_learned.components.component import Component
from inherited_learned.components.options import fields_of
from inherited_learned.envs.task import AnyTask
from inherited_learned.errors import InputError
from inherited_learned.models.seeding import seeded
from inherited_learned.runs.config.identity import fingerprint, listed_settings
from inherited_learned.runs.config.kinds import TASK_KEYS, Kind, checked_data, kind_of
from inherited_learned.runs.config.settings import BASELINES, Settings

_DATA_SETS_KEPT = 4


class TaskBuilder:
    """Reads or simulates each data set once, however many encodings and splits a sweep makes of it."""

    def __init__(self) -> None:
        self._data: dict[str, Any] = {}
        self._sound: set[str] = set()
        self._kinds: dict[str, Kind | None] = {}

    def kind(self, env: Component) -> Kind:
        """By the environment's annotation, or else by what it returns."""
        if env.target not in self._kinds:
            annotated = None
            with suppress(NameError, TypeError):
                annotated = kind_of(get_type_hints(env.function).get("return"))
            self._kinds[env.target] = annotated or kind_of(type(self._call(env)))
        kind = self._kinds[env.target]
        assert kind is not None
        return kind

    def build(self, settings: Settings) -> AnyTask:
        """From checked settings."""
        env = environment_of(settings)
        kind, data = self.kind(env), self._call(env)
        if not isinstance(data, kind.data):
            raise InputError(f"{env.title} returned a {type(data).__name__}. Return a {kind.data.__name__} each time.")
        return kind.task(data, settings)

    def try_once(self, settings: Settings) -> None:
        """Raise what `build` would, unless this task is known to be sound."""
        if (key := task_key(settings)) not in self._sound:
            self.build(settings)
            self._sound.add(key)

    def _call(self, env: Component) -> Any:
        key = fingerprint([env.target, env.options])
        if key not in self._data:
            # Seeded, so that code which draws from a global generator gives the same data, and so the same run, again.
            with env.blamed("It is called with the keys of its YAML file, and must return Episodes."), seeded(0):
                data = checked_data(env())
            self._data = dict(list(self._data.items())[1 - _DATA_SETS_KEPT :]) | {key: data}
        return self._data[key]


def environment_of(settings: Settings) -> Component:
    """With those of the keys under `env` that are its own."""
    env = Component.of(settings, "env")
    named = fields_of(env.model(0))
    taken = {key for key, value in env.options.items() if key in named and (value is not None or env.is_builtin)}
    return env.with_options({key: value for key, value in env.options.items() if key in taken or key not in TASK_KEYS})


def task_key(settings: Settings) -> str:
    """Equal for settings that describe one task."""
    groups = ["env", "encoding", "pretrain"]  # building checks the size of the last
    kept = {key: value for key, value in settings.items() if key.partition(".")[0] in groups}
    kept |= listed_settings(settings, BASELINES)  # they are checked against the task when it is built
    in_arena = "train.epoch_paths" in settings  # where the run's seed draws the tiles
    return fingerprint(
        [kept, settings.get("analysis.kinds"), settings["analysis.level"], settings["seed"] if in_arena else None]
    )
