"""Build the data set that some settings describe."""

from contextlib import suppress
from typing import Any, get_type_hints

from inherited_learned.components.component import Component
from inherited_learned.components.options import fields_of
from inherited_learned.envs.drawn_trials import stored_trials
from inherited_learned.errors import InputError
from inherited_learned.models.seeding import seeded
from inherited_learned.runs.config.identity import fingerprint, listed_settings
from inherited_learned.runs.config.settings import BASELINES, Settings
from inherited_learned.runs.kinds import kind_for, task_keys
from inherited_learned.runs.task import Task

_DATA_SETS_KEPT = 4


class TaskBuilder:
    """Reads or simulates each data set once, however many encodings and splits a sweep makes of it."""

    def __init__(self) -> None:
        self._data: dict[str, Any] = {}
        self._sound: set[str] = set()
        self._kinds: dict[tuple[str, bool], type[Task]] = {}

    def kind(self, env: Component) -> type[Task]:
        """By the environment's annotation, or else by what it returns."""
        if (key := (env.target, env.draws_trials)) not in self._kinds:
            annotated = None
            with suppress(NameError, TypeError):
                annotated = get_type_hints(env.function).get("return")
            self._kinds[key] = kind_for(env, annotated) or _kind_of(env, self._call(env))
        return self._kinds[key]

    def build(self, settings: Settings) -> Any:
        """From checked settings."""
        env = environment_of(settings)
        kind, data = self.kind(env), self._call(env)
        if not isinstance(data, kind.returns):
            wanted = kind.returns.__name__
            raise InputError(f"{env.title} returned a {type(data).__name__}. Return a {wanted} each time.")
        return kind.dataset(data, settings)

    def try_once(self, settings: Settings) -> None:
        """Raise what `build` would, unless this data set is known to be sound."""
        if (key := self.key(settings)) not in self._sound:
            self.build(settings)
            self._sound.add(key)

    def key(self, settings: Settings) -> str:
        """Equal for settings that give one data set, and have it checked for the same things."""
        groups = ("env", "encoding", *self.kind(environment_of(settings)).data_depends_on)
        kept = {key: value for key, value in settings.items() if {key, key.partition(".")[0]} & {*groups}}
        return fingerprint([kept, listed_settings(settings, BASELINES)])

    def _call(self, env: Component) -> Any:
        key = fingerprint([env.target, env.options])
        if key not in self._data:
            # Seeded, so that code which draws from a global generator gives the same data, and so the same run, again.
            with env.blamed("It is called with the keys of its YAML file, and must return Episodes."), seeded(0):
                data = stored_trials(env) if env.draws_trials else env()
                data = _kind_of(env, data).checked_data(data)
            self._data = dict(list(self._data.items())[1 - _DATA_SETS_KEPT :]) | {key: data}
        return self._data[key]


def environment_of(settings: Settings) -> Component:
    """With those of the keys under `env` that are its own."""
    env = Component.of(settings, "env")
    named, ours = fields_of(env.model(0)), task_keys()
    taken = {key for key, value in env.options.items() if key in named and (value is not None or env.is_builtin)}
    return env.with_options({key: value for key, value in env.options.items() if key in taken or key not in ours})


def _kind_of(env: Component, data: Any) -> type[Task]:
    if (kind := kind_for(env, type(data))) is None:
        raise InputError(
            f"The environment returned a {type(data).__name__}. Return Episodes, as Episodes.from_arrays builds them, "
            "a Gymnasium environment, or a MazeData."
        )
    return kind
