"""Read the table in a JSON file."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from inherited_learned.data.long_ids import EXACT
from inherited_learned.errors import InputError

_SPACE = re.compile(r"\s*")
_ROW_NUMBER = re.compile(r"(\D*)(\d{1,18})(\.0|\D*)")  # such as 7 or trial_7


def read_json(path: Path, text: str, suffice: Callable[[list[str]], bool]) -> pd.DataFrame:
    """A list of records, a record or a list of them on each line, or an object of columns or of numbered rows.

    Unless the records' own fields `suffice`, one such as {"subject": 7, "trials": [...]} gives a row for each trial.
    """
    values, place, decoder = [], 0, json.JSONDecoder(parse_int=_exactly)
    try:
        while (place := _SPACE.match(text, place).end()) < len(text):  # type: ignore[union-attr]
            value, place = decoder.raw_decode(text, place)
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Correct it, or save the table as CSV.") from error
    wanted = f'{path} is JSON, but not a table. Save a list of records, as in [{{"trial": 1, "choice": "left"}}].'
    whole = values[0] if len(values) == 1 and isinstance(values[0], dict) else {}
    fields = list(whole.values())
    if _is_records(fields) and _are_numbered(list(whole)) and not suffice(list(whole)):
        return _in_order(path, pd.json_normalize(fields).set_axis(list(whole)), [whole])
    if any(isinstance(field, list | dict) for field in fields) and not any(map(_is_records, fields)):
        try:
            frame = pd.DataFrame(whole, dtype=object)
        except (ValueError, TypeError) as error:
            raise InputError(wanted) from error
        return _in_order(path, frame, [field for field in fields if isinstance(field, dict)])
    records = [record for value in values for record in (value if isinstance(value, list) else [value])]
    if not _is_records(records):
        raise InputError(wanted)
    frame = pd.json_normalize(records)
    if suffice(list(frame.columns)):
        return frame
    return pd.json_normalize([inner for record in records for inner in _records_in(record)])


def _exactly(digits: str) -> int | str:
    """A gap turns a column of whole numbers into floats, so one that a float would round is kept as its digits."""
    if abs(int(digits)) >= EXACT:
        return digits
    return int(digits)


def _are_numbered(keys: list[Any]) -> bool:
    """Whether the keys differ in one number alone."""
    matches = [_ROW_NUMBER.fullmatch(str(key)) for key in keys]
    return all(matches) and len({match.group(1, 3) for match in matches if match}) == 1


def _in_order(path: Path, frame: pd.DataFrame, objects: list[dict[str, Any]]) -> pd.DataFrame:
    """With the rows in the order of their numbers, where the keys of these objects are row numbers."""
    if not objects or not _are_numbered(list(frame.index)):
        return frame
    orders = [list(keys) for keys in objects]
    if all(keys in (sorted(keys), sorted(keys, key=_row_number)) for keys in orders):
        return frame.loc[sorted(frame.index, key=_row_number)]
    # A data frame that was sorted by a column keeps its old row numbers.
    for _, column in frame.items():
        if column.is_monotonic_increasing and column.iloc[0] != column.iloc[-1]:
            return frame
    raise InputError(
        f"The row numbers in {path} are out of order, so the order of the steps is open. Sort the rows, and save them "
        'as a list, as with to_json(orient="records").'
    )


def _row_number(key: str) -> int:
    return int(_ROW_NUMBER.sub(r"\2", key))


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 0 and all(isinstance(item, dict) for item in value)


def _records_in(value: dict[str, Any]) -> list[dict[str, Any]]:
    """Those in its one list of records, each with its other fields; or else itself."""
    lists = [name for name, item in value.items() if _is_records(item)]
    if len(lists) != 1:
        return [value]
    shared = {name: item for name, item in value.items() if name != lists[0]}
    return [shared | record for record in value[lists[0]]]
