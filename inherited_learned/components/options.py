"""Types for a component's options, and their checking by pydantic in words that name the key and the fix."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, GetCoreSchemaHandler, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic_core import core_schema

from inherited_learned.errors import InputError

FRESH_ARGUMENTS = {"episodes", "rng"}  # an environment that takes both is given them, for each batch


class Rule:
    """An annotation: constraints for pydantic's `Field`, and the words for a value that meets them all."""

    def __init__(self, wanted: str, **constraints: Any) -> None:
        self.wanted, self.constraints = wanted, constraints

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        schema = handler(Annotated[source, Field(**self.constraints)] if self.constraints else source)
        return core_schema.custom_error_schema(schema, "rule", custom_error_message=f"Input should be {self.wanted}")


def whole(low: int, high: int) -> Rule:
    """For an `int`, with both ends allowed."""
    return Rule(f"a whole number from {low} to {high}", strict=True, ge=low, le=high)


def number(wanted: str, **bounds: float) -> Rule:
    """For a finite `float`. The bounds are `gt`, `ge`, `lt` and `le`."""
    return Rule(wanted, strict=True, allow_inf_nan=False, **bounds)


def text(wanted: str) -> Rule:
    """For a `str` that is not empty. A number counts as its digits."""
    return Rule(wanted, min_length=1, coerce_numbers_to_str=True)


Flag = Annotated[bool, Rule("true or false", strict=True)]
Name = Annotated[str, text("a name")]
Seed = Annotated[int, whole(0, 2**32 - 1)]
IdleSeed = Annotated[Seed, AfterValidator(lambda _: 0)]  # it has no effect, so it must not make a second run
Count = Annotated[int, whole(1, 100_000)]
EpisodeCount = Annotated[int, whole(2, 20_000)]
Units = Annotated[int, whole(1, 1024)]
Positive = Annotated[float, number("a number above 0", gt=0)]
FromZero = Annotated[float, number("a number from 0", ge=0)]
Fraction = Annotated[float, number("a fraction between 0 and 1", gt=0, lt=1)]
Share = Annotated[float, number("a fraction from 0 to below 1", ge=0, lt=1)]
Probability = Annotated[float, number("a probability", ge=0, le=1)]
Simulated = Annotated[Literal["simulated"], Rule("simulated, since this environment has no real data")]


class Options(BaseModel):
    """A set of options that refuses any other key."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class UnknownKey(InputError):
    """A key that these options do not have. Whoever knows where it came from can say more."""

    def __init__(self, key: str) -> None:
        super().__init__(f"There is no option {key}.")
        self.key = key


@cache
def options_of(target: Callable[..., Any], given: int) -> tuple[type[BaseModel], str | None]:
    """The options of a function or class: its parameters after the first `given`, with their annotations.

    If there is just one, and it is annotated with a pydantic model, that model's fields are the options. The name of
    that parameter then comes second in the result.
    """
    parameters, hints = list(inspect.signature(target).parameters.values()), dict[str, Any]()
    with suppress(NameError, TypeError):  # annotations that only a type checker can resolve
        hints = get_type_hints(target.__init__ if isinstance(target, type) else target, include_extras=True)  # type: ignore[misc]
    named = [
        parameter
        for place, parameter in enumerate(parameters)
        if parameter.kind == parameter.KEYWORD_ONLY
        or (parameter.kind == parameter.POSITIONAL_OR_KEYWORD and place >= given)
    ]
    if len(named) == 1 and isinstance(only := hints.get(named[0].name), type) and issubclass(only, BaseModel):
        return only, named[0].name
    fields: dict[str, Any] = {}
    for parameter in named:  # by alias, since pydantic keeps names such as `copy` and `schema` for itself
        hint = hints.get(parameter.name, Any)
        default = ... if parameter.default is parameter.empty else None  # the target applies its own
        if parameter.name in FRESH_ARGUMENTS and {each.name for each in named} >= FRESH_ARGUMENTS:
            default = None
        optional = hint | None if parameter.default is None else hint
        fields[f"option_{parameter.name}"] = optional, Field(default, alias=parameter.name)
    takes_any = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)
    config = ConfigDict(
        extra="allow" if takes_any else "forbid", arbitrary_types_allowed=True, coerce_numbers_to_str=True
    )
    return create_model("Options", __config__=config, **fields), None


def fields_of(model: type[BaseModel]) -> dict[str, FieldInfo]:
    """By the key that sets each."""
    return {field.alias or name: field for name, field in model.model_fields.items()}


def defaults_of(target: Callable[..., Any]) -> dict[str, str]:
    """Those of its parameters' defaults that are text or paths. A pydantic model stands for its fields."""
    defaults = {name: each.default for name, each in inspect.signature(target).parameters.items()}
    for name, each in inspect.signature(target).parameters.items():
        if isinstance(each.annotation, type) and issubclass(each.annotation, BaseModel):
            del defaults[name]
            defaults |= {key: field.default for key, field in fields_of(each.annotation).items()}
    return {name: str(value) for name, value in defaults.items() if isinstance(value, str | Path)}


def parameter_names(target: Callable[..., Any]) -> set[str]:
    """All that it may be given by name. A class may pass `**kwargs` on to its bases, as `torch.nn.GRU` does."""
    functions = [base.__init__ for base in target.__mro__] if isinstance(target, type) else [target]  # type: ignore[misc]
    parameters = [each for function in functions for each in inspect.signature(function).parameters.values()]
    return {each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)} - {"self"}


def holds_text(field: FieldInfo) -> bool:
    """Whether the option takes only words, names or paths, so that `007` or `a (2).csv` must reach it as typed."""
    parts = list(_parts(field.annotation))
    is_text = any(part in (str, Path) or isinstance(part, str) for part in parts)
    return is_text and not any(part in (int, float, bool, dict) for part in parts)


def validated(model: type[BaseModel], values: Mapping[str, Any], prefix: str = "") -> BaseModel:
    """The options, or an error that names the first wrong one. An unset key that the model lacks is left out."""
    fields, extra = fields_of(model), model.model_config.get("extra") == "allow"
    if unknown := [key for key in values if key not in fields and values[key] is not None and not extra]:
        raise UnknownKey(prefix + unknown[0])
    nullable = {key for key, field in fields.items() if NoneType in get_args(field.annotation)}
    ours = {key for key in nullable if any(isinstance(part, Rule) for part in _parts(fields[key].annotation))}
    given = {key: value for key, value in values.items() if key in fields or extra}
    given |= {key: None for key in ours if given.get(key) in ("none", "None")}
    try:
        return model.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error")
        if not first["loc"]:  # a check of several keys together, in the component's own words
            raise InputError(str(cause or first["msg"])) from None
        key, wanted = str(first["loc"][0]), first["msg"].removeprefix("Input should be ")
        if first["type"] == "literal_error":
            wanted = wanted.replace("'", "")
        if wanted != first["msg"]:
            cause = f"it must be {wanted}, or null" if key in nullable else f"it must be {wanted}"
        elif first["type"] == "missing":
            cause = "it must be given a value"
        raise InputError(f"{prefix}{key}={values.get(key)} will not do: {str(cause or wanted).rstrip('.')}.") from None


def canonical(model: type[BaseModel], values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The given keys, checked and in one form, so that equal values such as 1 and 1.0 give one identity."""
    return validated(model, values, prefix).model_dump(mode="json", by_alias=True, exclude_unset=True)


def _parts(annotation: Any) -> Iterator[Any]:
    yield get_origin(annotation) or annotation
    for argument in get_args(annotation):
        yield from _parts(argument)
