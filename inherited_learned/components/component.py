"""A component: a name, the function or class behind it, and the options that it is called with."""

import inspect
import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from inherited_learned.components import source
from inherited_learned.components.catalog import builtin_targets
from inherited_learned.components.digests import code_digest, files_digest, named_files
from inherited_learned.components.options import (
    FRESH_ARGUMENTS,
    UnknownKey,
    canonical,
    defaults_of,
    fields_of,
    options_of,
    parameter_names,
    validated,
)
from inherited_learned.errors import InputError, UserCodeError, describe, suggest

# Beside a component's options, its settings may hold what it calls, the digests of a user's code and of the files
# that it reads, its YAML file, and those of its keys that name what it writes.
TARGET, SOURCE, READS, FILE, WRITES = "_target_", "_source_", "_reads_", "_file_", "_writes_"
_HASHED_BY_RESULT = ("env", "encoding")  # all that these return is hashed, so their folders of data need not be
_SURELY_MISTYPED = 0.85  # how like one of our keys an unknown one must be, if the target takes any


@dataclass(frozen=True)
class Component:
    """Nothing is imported until `function` is used."""

    group: str  # the folder of its YAML file, such as `architecture`
    key: str  # under which the settings hold it, such as `env.model`
    name: str
    target: str
    options: Mapping[str, Any] = field(default_factory=dict)
    source: str | None = None  # the digest of a user's own code
    file: str | None = None  # a user's YAML file
    reads: str | None = None  # the digest of the files that its options name
    writes: tuple[str, ...] = ()  # the options that name its outputs, which are no part of that

    @classmethod
    def of(cls, settings: Mapping[str, Any], key: str, group: str | None = None) -> Self:
        """The one under `key` in flat settings. Ours are known by name alone."""
        inner = {name.removeprefix(f"{key}."): value for name, value in settings.items() if name.startswith(f"{key}.")}
        options = {name: value for name, value in inner.items() if "." not in name}
        group, name, file = group or key, settings.get(key), options.pop(FILE, None)
        where = file or f"The {group}'s YAML file"
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w-]{0,39}", name)):
            raise InputError(f"{where} needs a `name` of up to 40 letters, digits, _ and -. It has {name}.")
        target = options.pop(TARGET, None) or builtin_targets(group).get(name)
        if not (isinstance(target, str) and all(map(str.isidentifier, target.split("."))) and "." in target):
            raise InputError(f"{where} needs a `{TARGET}` such as my_module.MyClass for {name}. It has {target}.")
        if builtin_targets(group).get(name, target) != target:
            raise InputError(f"{where} gives the built-in name {name} to {target}. Give it a `name` of its own.")
        code, reads, writes = options.pop(SOURCE, None), options.pop(READS, None), options.pop(WRITES, None) or []
        if not (isinstance(writes, list) and all(isinstance(each, str) and each.isidentifier() for each in writes)):
            raise InputError(f"{where} has {WRITES}: {writes}. Give a list of its own keys, as in {WRITES}: [out].")
        return cls(group, key, name, target, options, code, file, reads, tuple(writes))

    @classmethod
    def builtin(cls, group: str, name: str, **options: Any) -> Self:
        """One of ours. Options that are not given have the defaults of its code."""
        return cls(group, group, name, builtin_targets(group)[name], options)

    @property
    def is_builtin(self) -> bool:
        """Whether the code is that of one of our components, under whatever name."""
        return self.target in builtin_targets(self.group).values()

    @property
    def draws_trials(self) -> bool:
        """Whether it is an environment that draws the episodes that it is asked for, from a generator that it gets."""
        return self.group == "env" and fields_of(self.model(0)).keys() >= FRESH_ARGUMENTS and "rng" not in self.options

    @property
    def title(self) -> str:
        """What an error about it begins with."""
        return self.file or f"{self.key}={self.name}"

    @cached_property
    def function(self) -> Any:
        """The target itself."""
        if not self.is_builtin:
            source.search_current_folder()
        with self.blamed(f"Check `{TARGET}`. Its module must be in the current folder, on PYTHONPATH or installed."):
            found = source.import_target(self.target)
            if not callable(found) or self.target.startswith("__main__."):
                raise InputError(f"{self.target} is not a function or a class in a module. Point `{TARGET}` at one.")
            inspect.signature(found)
        return found

    def __getstate__(self) -> dict[str, Any]:
        """Without `function`: a requeued job is unpickled before it knows where a user's modules are."""
        return {name: value for name, value in vars(self).items() if name != "function"}

    def code(self, *, by_calls: bool = True) -> dict[str, bytes]:
        """By module, the user's own code behind it. `by_calls` is as in `source.own_files`."""
        source.search_current_folder()
        files = source.own_files(self.target, by_calls=by_calls)
        return {module: path.read_bytes() for module, path in files.items()}

    def files(self) -> dict[str, Path]:
        """The files that a user's keys name, by the values that were given or else by their defaults."""
        if self.is_builtin:
            return {}
        left_out = {*self.options, *self.writes}
        defaults = {key: value for key, value in defaults_of(self.function).items() if key not in left_out}
        return named_files(defaults, self._roots(), in_folders=False) | self.given_files()

    def given_files(self) -> dict[str, Path]:
        """Those that its given options name."""
        inputs = {key: value for key, value in self.options.items() if key not in self.writes}
        return named_files(inputs, self._roots(), in_folders=self.group not in _HASHED_BY_RESULT)

    def _roots(self) -> list[Path]:
        """Where a relative path may start: in the current folder, or in that of the target's module."""
        source.search_current_folder()
        modules = source.own_files(self.target)
        beside = [path.parent for module, path in modules.items() if self.target.startswith(f"{module}.")]
        return [Path.cwd(), *beside[-1:]]

    def identified(self) -> Self:
        """With the digests of its code and its files as they are now. That code is what `function` then gives."""
        _ = self.function
        with self.blamed("Make the files that its keys name readable."):
            return replace(self, source=code_digest(self.code()), reads=files_digest(self.files()))

    def model(self, given: int) -> type[BaseModel]:
        """Its options, if it is called with `given` arguments before them."""
        with self.blamed("Annotate its parameters with types that pydantic knows."):
            return options_of(self.function, given)[0]

    def with_options(self, options: Mapping[str, Any]) -> Self:
        """The same code, with other options."""
        return replace(self, options=options)

    def require_known_keys(self, given: int, beside: Collection[str]) -> None:
        """Refuse a mistyped key of a user's component. `beside` are the keys of its file that we read ourselves."""
        if self.is_builtin:
            return
        model = self.model(given)
        known, takes_any = {*fields_of(model), *beside}, model.model_config.get("extra") == "allow"
        unset = set(beside) - self.options.keys()
        with self.blamed(""):
            for key, value in self.options.items():
                if value is None or key in known:
                    continue
                if not takes_any or get_close_matches(key, unset, cutoff=_SURELY_MISTYPED):
                    raise self._no_such_key(key, known)

    def checked(self, *arguments: str) -> Self:
        """With its options in canonical form. `arguments` names what it will be given before them."""
        model, signature = self.model(len(arguments)), inspect.signature(self.function)
        with self.blamed(f"It must take ({', '.join([*arguments, '**its keys'])}), and it takes {signature}."):
            signature.bind_partial(*arguments)
        if unknown := set(self.writes) - {*self.options, *fields_of(model)}:
            raise InputError(f"{self.title} has {WRITES}: {sorted(unknown)}. Give a list of its own keys.")
        wanted = {key for key, each in fields_of(model).items() if each.is_required() and self.options.get(key) is None}
        if self.group == "env" and (missing := sorted(wanted & FRESH_ARGUMENTS)):
            raise InputError(
                f"{self.title}: env.{missing[0]} has no value. Give it one for a fixed set of episodes. For fresh "
                "trials in each batch, the function must take both `episodes` and `rng`."
            )
        with self.blamed("Give its keys plain, finite values."):
            try:
                options = canonical(model, self.options, f"{self.key}.")
            except UnknownKey as error:
                if self.file is None:
                    raise
                raise self._no_such_key(error.key.rpartition(".")[2], fields_of(model)) from None
            if f'"{TARGET}"' in json.dumps(self.options, allow_nan=False):
                raise InputError(f"Only the outermost `{TARGET}` is called. Build the inner object in your own code.")
        if self.is_builtin:
            return replace(self, options=options, source=None, reads=None)
        # They are validated again for each call, so what a user's validator has changed must not be kept.
        options = {
            key: tidy if tidy == self.options.get(key) else self.options[key]
            for key, tidy in options.items()
            if key in self.options
        }
        return self.with_options(options).identified()

    def settings(self) -> dict[str, Any]:
        """The inverse of `of`. One of ours leaves its target out, so that moving our code changes no identity."""
        target = None if self.name in builtin_targets(self.group) else self.target
        about = {TARGET: target, SOURCE: self.source, READS: self.reads, FILE: self.file, WRITES: list(self.writes)}
        entries = {name: value for name, value in about.items() if value} | dict(self.options)
        return {self.key: self.name} | {f"{self.key}.{name}": value for name, value in entries.items()}

    def __call__(self, *arguments: Any, **supplied: Any) -> Any:
        """Call the target with these arguments, and then its options. What is `supplied` takes the place of those."""
        model, parameter = options_of(self.function, len(arguments))
        options = validated(model, self.options, f"{self.key}.")
        if parameter:
            return self.function(*arguments, **{parameter: options})
        keys = {field.alias: name for name, field in model.model_fields.items() if name in options.model_fields_set}
        given = {str(key): getattr(options, name) for key, name in keys.items()} | supplied
        try:
            return self.function(*arguments, **given, **options.model_extra or {})
        except TypeError as error:  # with `**kwargs`, only the call shows which keys it takes
            for key in options.model_extra or ():
                if f"unexpected keyword argument '{key}'" in str(error):
                    raise self._no_such_key(key, parameter_names(self.function) - {key}) from None
            raise

    def _no_such_key(self, key: str, known: Collection[str]) -> InputError:
        return InputError(f"{self.target} takes no key {key}. {suggest(key, known) if known else 'Remove it.'}")

    @contextmanager
    def blamed(self, fix: str) -> Iterator[None]:
        """Make what goes wrong inside name this component: in a line with `fix`, or by the user's own traceback."""
        try:
            yield
        except (UserCodeError, UnknownKey):
            raise
        except Exception as error:
            if self.is_builtin and not (self.file and isinstance(error, InputError)):
                raise
            if isinstance(error, InputError):
                raise InputError(f"{self.title}: {str(error).removeprefix(f'{self.title}: ')}") from error
            if lines := source.own_traceback(error):
                raise UserCodeError(f"{describe(error)} (in {self.target}, from {self.title})\n{lines}") from error
            raise InputError(f"{self.title}: {self.target} will not do ({describe(error)}). {fix}") from error
