"""A report's records as JSON, and back."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from inherited_learned.auditing.report.records import Results
from inherited_learned.errors import InputError, describe

Record = TypeVar("Record", bound=Results)


def json_text(content: Mapping[str, Any]) -> str:
    """With null for an undefined number, which JSON has no word for."""
    loose = json.dumps(content, default=_plain)
    return json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=1, ensure_ascii=False)


@contextmanager
def report_file(path: str | os.PathLike[str]) -> Iterator[Any]:
    """Gives a file's JSON. Whatever is found wanting in it is refused by the file's name."""
    try:
        yield json.loads(Path(path).expanduser().read_bytes())
    except InputError:
        raise
    except OSError as error:
        raise InputError(describe(error)) from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        fix = 'Give a file that report.save("audit.json") wrote.'
        raise InputError(f"{path} is not a whole report ({describe(error)[:100].rstrip('.')}). {fix}") from None


def report_from(kind: type[Record], content: dict[str, Any]) -> Record:
    """From what `Report.to_json` wrote, in this release or an earlier one."""
    for label, scatter in content.get("scatter", {}).items():
        content["findings"][label]["scatter"] = scatter
    for label, finding in content["findings"].items():
        if "use" not in finding:
            reason = f"the report is older than the swaps. The erasure that it relied on gave: {content['uses'][label]}"
            finding["use"] = {"verdict": "untested", "reason": reason.removesuffix(".")}
    return _built(kind, content)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _built(kind: Any, value: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if value is None else _built(next(each for each in arguments if each is not NoneType), value)
    if is_dataclass(kind) and isinstance(kind, type):
        hints = get_type_hints(kind)
        names = [each.name for each in fields(kind) if each.name in value]
        return kind(**{name: _built(hints[name], value[name]) for name in names})
    if origin is Mapping:
        return {key: _built(arguments[1], each) for key, each in value.items()}
    if origin is tuple:
        return tuple(_built(arguments[0], each) for each in value)
    if kind is np.ndarray:
        array = np.array(value)
        return array.astype(float) if array.dtype == object else array  # null is NaN
    if kind is float:
        return math.nan if value is None else float(value)
    if not isinstance(value, kind):
        raise TypeError(f"{value!r} stands where a {kind.__name__} should")
    return value
