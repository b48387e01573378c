"""Read episodes from tables that have one row for each step."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from inherited_learned.data.arrays import needs_float64
from inherited_learned.data.columns import (
    Category,
    Column,
    as_actions,
    as_identifiers,
    as_label,
    as_observations,
    gather,
    require_one_spelling,
)
from inherited_learned.data.episodes import Episodes, offsets_of
from inherited_learned.data.gap_codes import refuse_gap_codes
from inherited_learned.data.long_ids import CODE
from inherited_learned.data.printed import unwrapped
from inherited_learned.data.row_filters import filtered
from inherited_learned.data.sources import Paths, tables_of
from inherited_learned.data.text_table import TextTable
from inherited_learned.errors import InputError, suggest

FILE = "<file>"  # stands for the file's name, where a column could be named
MAX_VALUES = 250_000_000  # steps × features: 1 GB as float32

Names = str | Sequence[str]


def read_episodes(
    paths: Paths,
    *,
    episode: Names,
    observations: Names,
    action: str | None = None,
    labels: Names | Mapping[str, Names] = (),
    group: str | None = None,
    categories: Mapping[str, Sequence[Category]] | None = None,
    no_response: Category | Sequence[Category] = (),
    decimal: str | None = None,
    charset: str | None = None,
) -> Episodes:
    """Episodes from tables with one row for each step. An episode's rows are its steps, in order.

    Args:
        paths: a file, a glob pattern, a DataFrame or a list of these. A file is delimited text, Excel, Parquet or JSON.
        episode: the columns that identify an episode within its file and group; or `"<file>"`.
        observations: the columns of the model's input. Text becomes one-hot: see `feature_names` on the result.
        action: the column of responses. Text is coded in sorted order: see `action_names` on the result.
        labels: the columns to audit. A dict may give a name to several columns, which then make a vector.
        group: the column of the animal or participant; or `"<file>"`.
        categories: by column, its values in the order in which to code them.
        no_response: further marks of a missed trial, which is not scored.
        decimal: `"."` or `","`, to settle numbers such as `1,234` where the file does not.
        charset: the files' encoding, such as `"shift_jis"`, if that is not UTF-8, UTF-16 or Windows-1252.

    Examples:
        >>> import pandas as pd
        >>> table = pd.DataFrame({"trial": [1, 1, 2], "cue": ["red", "blue", "red"], "key": ["left", "right", "left"]})
        >>> trials = il.read_episodes(table, episode="trial", observations="cue", action="key")
        >>> trials.feature_names, trials.action_names
        (('cue=blue', 'cue=red'), ('left', 'right'))
    """
    identity, inputs, listed = _names(episode), _names(observations), dict(categories or {})
    sources = labels if isinstance(labels, Mapping) else {name: name for name in _names(labels)}
    targets = {name: _names(columns) for name, columns in sources.items()}
    used = [*inputs, *([] if action is None else [action]), *(name for names in targets.values() for name in names)]
    keys = [name for name in (group, *identity) if name not in (None, FILE)]
    _check_options({"episode": identity, "observations": inputs, **targets}, [*keys, *used], used, listed, decimal)
    columns, order, offsets, groups = read_rows(paths, identity, group, used, decimal, charset)
    columns = {name: column if name in listed else unwrapped(column) for name, column in columns.items()}
    measured = [*inputs, *(name for names in targets.values() for name in names)]
    for name in measured:
        if name not in listed and not columns[name].categorical:
            refuse_gap_codes(columns[name])
    features, feature_names = features_of([_as_named(columns[name], listed) for name in inputs], listed, order)
    actions, action_names = None, None
    if action is not None:
        misses = [no_response] if isinstance(no_response, str | int | float) else list(no_response)
        codes, responses = as_actions(columns[action], listed.get(action), misses)
        actions, action_names = codes[order], tuple(responses)
    return Episodes(
        observations=features,
        offsets=offsets,
        actions=actions,
        labels={label: _label([columns[name] for name in names], listed)[order] for label, names in targets.items()},
        groups=groups,
        feature_names=feature_names,
        action_names=action_names,
    )


class Rows(NamedTuple):
    """The columns of one or more files, and how their rows make up episodes."""

    columns: dict[str, Column]  # in the files' order
    order: np.ndarray  # (steps,): the rows, episode by episode
    offsets: np.ndarray
    groups: np.ndarray | None  # (episodes,)


def read_rows(
    paths: Paths,
    identity: list[str],
    group: str | None,
    used: list[str],
    decimal: str | None,
    charset: str | None,
    only: Mapping[str, Sequence[str]] | None = None,
) -> Rows:
    """The `used` columns, and which rows make up each episode.

    With `only`, a row is kept if each of its columns holds one of the values listed, or anything if none is listed.
    """
    keys = [name for name in (group, *identity) if name not in (None, FILE)]
    tables = tables_of(paths, list(dict.fromkeys(map(str, [*keys, *used, *(only or ())]))), charset)
    tables = filtered(tables, only or {})
    starts = offsets_of([len(table.rows) for table in tables])
    identity = [name for name in identity if name != FILE]

    def error(step: int, problem: str) -> InputError:
        index = int(np.searchsorted(starts, step, side="right")) - 1
        table, record = tables[index], step - starts[index]
        where = _episode_name(table, record, keys)
        return InputError(f"{table.path}, row {table.rows[record]}{f' ({where})' if where else ''}: {problem}")

    groups = None if group is None else _groups(tables, group, error)
    order, lengths = _arrange(tables, identity, None if group == FILE else group)
    columns = {name: gather(tables, name, decimal, error) for name in dict.fromkeys(used)}
    offsets = offsets_of(lengths)
    return Rows(columns, order, offsets, None if groups is None else groups[0][groups[1][order[offsets[:-1]]]])


def _names(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names) if isinstance(names, Iterable) else []


def _check_options(
    lists: Mapping[str, list[str]],
    names: Sequence[object],
    used: list[str],
    listed: Mapping[str, Sequence[Category]],
    decimal: str | None,
) -> None:
    for option, columns in lists.items():
        if not columns or len(set(columns)) < len(columns):
            raise InputError(f"{option} must name one column or more, each once, but it is {columns}.")
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"{name!r} is not a column's name. Give the name as it stands in the header.")
    for name, values in listed.items():
        if name not in used:
            raise InputError(
                f"categories names {name}, which is no observation, action or label. {suggest(name, used)}"
            )
        if isinstance(values, str | set) or len(set(values)) < max(1, len(values)):
            raise InputError(f"The categories of {name} must be a list that has each value once.")
    if decimal not in (None, ".", ","):
        raise InputError(f'decimal is {decimal!r}. Use "." or ",".')


def _episode_name(table: TextTable, record: int, keys: Sequence[str | None]) -> str:
    values = [table.columns[name][record] for name in dict.fromkeys(keys) if name is not None]
    return f"episode {', '.join(values)}" if values else ""


def _groups(
    tables: Sequence[TextTable], group: str, error: Callable[[int, str], InputError]
) -> tuple[np.ndarray, np.ndarray]:
    """The groups' names, and each step's place among them."""
    if group == FILE:
        files = _file_names([table.path for table in tables])
        return np.array(files), np.repeat(np.arange(len(files)), [len(table.rows) for table in tables])
    names: list[str] = []
    parts = []
    for table in tables:
        words, codes = as_identifiers(table, group)
        parts.append(codes + len(names))
        names += words
    column = Column(group, names, np.full(len(names), np.nan), np.concatenate(parts), error)
    require_one_spelling(names, column.refuse)
    return np.array(names), column.codes


def _file_names(files: Sequence[Path]) -> list[str]:
    """Names without their extensions, or with extensions and folders where that is needed to tell them apart."""
    stems = [Path(re.sub(r"\.(gz|zip)$", "", file.name)).stem for file in files]
    if len(set(stems)) == len(stems):
        return stems
    root = os.path.commonpath([file.absolute() for file in files])
    return [file.absolute().relative_to(root).as_posix() for file in files]


def _arrange(tables: Sequence[TextTable], identity: list[str], group: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The rows of all files in order of episode, and the episodes' lengths. Episodes come as they first appear."""
    firsts, start = [], 0
    for table in tables:
        owner = np.zeros(len(table.rows), dtype=np.int64) if group is None else as_identifiers(table, group)[1]
        ids = owner
        for name in identity:
            words, codes = as_identifiers(table, name)
            ids = np.unique(ids * len(words) + codes, return_inverse=True)[1]
        first = np.unique(ids, return_index=True)[1][ids]
        # Groups may take turns, as in a table sorted by trial. Within a group, episodes follow one another.
        rows = np.argsort(owner, kind="stable")
        back = rows[1:][(np.diff(owner[rows]) == 0) & (np.diff(first[rows]) < 0)]
        if len(back):
            row = int(back.min())
            raise table.error(
                row,
                f"{_episode_name(table, row, [group, *identity])} began in row {table.rows[first[row]]} and comes back "
                "after another. Add the column that tells them apart to episode= or group=, or sort the rows.",
            )
        firsts.append(first + start)
        start += len(table.rows)
    joined = np.concatenate(firsts)
    return np.argsort(joined, kind="stable"), np.unique(joined, return_counts=True)[1]


def features_of(
    columns: Sequence[Column], listed: Mapping[str, Sequence[Category]], order: np.ndarray
) -> tuple[np.ndarray, tuple[str, ...]]:
    """`(steps, features)` in the given order of rows, with text made one-hot; and the features' names."""
    coded = [as_observations(column, listed.get(column.name)) for column in columns]
    names: list[str] = []
    places = []
    for column, (_, kinds) in zip(columns, coded, strict=True):
        places.append(len(names))
        names += [column.name] if kinds is None else [f"{column.name}={kind}" for kind in kinds]
    if len(order) * len(names) > MAX_VALUES:
        raise InputError(f"{len(order):,} steps of {len(names):,} features exceed {MAX_VALUES:,} values. Read fewer.")
    wide = any(needs_float64(values) for values, kinds in coded if kinds is None)
    features = np.zeros((len(order), len(names)), dtype=np.float64 if wide else np.float32)
    for place, (values, kinds) in zip(places, coded, strict=True):
        if kinds is None:
            features[:, place] = values[order]
        else:
            features[np.arange(len(order)), place + values[order].astype(np.int64)] = 1
    return features, tuple(names)


def _as_named(column: Column, listed: Mapping[str, Sequence[Category]]) -> Column:
    """With its numbers as words, if its type says that they are names."""
    if column.categorical and column.name not in listed:
        return replace(column, numbers=np.full(len(column.words), np.nan))
    return column


def _label(columns: Sequence[Column], listed: Mapping[str, Sequence[Category]]) -> np.ndarray:
    if len(columns) == 1:
        column = columns[0]
        # Whole numbers serve as a label's classes, unless they would lose the zeros or digits of codes such as 007.
        if any(re.fullmatch(CODE, word) for word in column.words):
            column = _as_named(column, listed)
        return as_label(column, listed.get(column.name))
    parts = [as_label(column, listed.get(column.name)) for column in columns]
    for column, values in zip(columns, parts, strict=True):
        if values.dtype.kind == "U":
            raise column.refuse(column.codes[np.argmax(values != "")], "but a vector takes numbers. Label it apart.")
    return np.column_stack(parts)
