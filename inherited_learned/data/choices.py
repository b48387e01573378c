"""Read a table that has one row for each trial of a choice task."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from inherited_learned.data.columns import Column, as_actions, as_label
from inherited_learned.data.episodes import UNSCORED, Episodes
from inherited_learned.data.headers import MissingColumns
from inherited_learned.data.trials import FILE, Paths, Rows, features_of, read_rows
from inherited_learned.errors import InputError

MOST_RESPONSES, MOST_STIMULI, LARGEST_INPUT = 16, 64, 10
INPUT, KEPT, OWN = "input/", "kept/", "own/"  # prefixes of the labels that hold `inputs`, `keep` and `labels`

# The table readers' advice is in terms of `read_episodes`.
_AS_KEYS = {
    "episode= or group=": "env.episode",
    "no_response=": "env.no_response=",
    'decimal="." or decimal=","': "env.decimal=. or env.decimal=,",
    "charset='shift_jis'": "env.charset=shift_jis",
    ", or leave out action=": "",
}


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The keys under `env` that say how a table is read. conf/env/choices.yaml gives their meanings."""

    participant: str
    choice: str
    reward: str
    episode: Sequence[str] = ()
    stimulus: str | None = None
    session: str | None = None
    trial: str | None = None
    inputs: Sequence[str] = ()
    context: str | None = None
    correct: str | None = None
    labels: Sequence[str] = ()
    keep: Sequence[str] = ()
    responses: Sequence[str] | None = None
    no_response: Sequence[str] = ()
    decimal: str | None = None
    charset: str | None = None


class Choices(NamedTuple):
    """A table's trials, and the names of its responses, stimuli and further inputs."""

    episodes: Episodes  # with the labels of a `ChoiceTask`, but no observations yet
    responses: tuple[str, ...]
    stimuli: tuple[str, ...]
    inputs: tuple[str, ...]


class _Responses(Column):
    def hint(self) -> str:
        return "list the responses in env.responses=[...]"


class _Other(Column):
    def hint(self) -> str:
        return "write the whole column as plain numbers or as words"


def read_choices(paths: Paths, layout: Layout) -> Choices:
    """The trials in the files. Errors give their advice in terms of the keys under `env`."""
    try:
        return _read(paths, layout)
    except InputError as error:
        text, absent = str(error), error.names if isinstance(error, MissingColumns) else ()
        for argument, key in _AS_KEYS.items():
            text = text.replace(argument, key)
        for key in ("episode", "inputs", "labels", "keep"):
            for name in getattr(layout, key):
                if "," in name and name in absent:
                    text = f"There is no column named {name}. Several go in brackets: 'env.{key}=[{name}]'"
        raise InputError(text) from None


def _read(paths: Paths, layout: Layout) -> Choices:
    single = [
        layout.choice,
        layout.reward,
        layout.stimulus,
        layout.session,
        layout.trial,
        layout.context,
        layout.correct,
    ]
    used = [name for name in (*single, *layout.inputs, *layout.labels, *layout.keep) if name is not None]
    if FILE in used:
        raise InputError(f"{FILE} can stand only for env.participant or env.episode. Name a column instead.")
    rows = read_rows(paths, list(layout.episode), layout.participant, used, layout.decimal, layout.charset)
    for name, column in rows.columns.items():
        kind = _Responses if name in (layout.choice, layout.correct) else _Other
        rows.columns[name] = kind(*(getattr(column, field.name) for field in fields(Column)))
    columns, order = rows.columns, rows.order
    _refuse_leaks(columns, layout)
    choice, responses = _choices(columns[layout.choice], layout)
    bare = Episodes(np.empty((len(order), 0), dtype=np.float32), rows.offsets, choice[order], groups=rows.groups)
    session = _sessions(rows, layout.session, bare)
    if layout.trial is not None:
        _require_rising(rows, columns[layout.trial], (bare.clock > 0) & (session == np.roll(session, 1)))
    stimulus, shown, stimuli = _stimuli(rows, layout.stimulus, session)
    reward = _rewards(columns[layout.reward], choice >= 0)[order]
    labels = {"reward": reward, "session": session, "stimulus": stimulus, "shown": shown}
    if layout.context is not None:
        labels["context"] = np.unique(_filled(columns[layout.context]), return_inverse=True)[1][order]
    if layout.correct is not None:
        _filled(columns[layout.correct])
        labels["correct"] = as_actions(columns[layout.correct], responses, ())[0][order]
    values, inputs = features_of([columns[name] for name in layout.inputs], {}, order)
    for name in layout.inputs:
        _require_small(columns[name], np.ones(len(order), dtype=bool))
    labels |= {INPUT + name: column for name, column in zip(inputs, values.T, strict=True)}
    labels |= {OWN + name: _filled(columns[name], "Name it in env.keep instead.")[order] for name in layout.labels}
    labels |= {KEPT + name: _as_written(columns[name])[order] for name in layout.keep}
    return Choices(
        Episodes(bare.observations, rows.offsets, bare.actions, labels, rows.groups), responses, stimuli, inputs
    )


def _refuse_leaks(columns: dict[str, Column], layout: Layout) -> None:
    """By their cells, since a column answers to several spellings, and may have a copy."""

    def same(first: str, second: str) -> bool:
        one, other = columns[first], columns[second]
        return one.words == other.words and np.array_equal(one.codes, other.codes)

    if same(layout.choice, layout.reward):
        raise InputError(f"env.choice and env.reward both hold {layout.choice}. Give each its own column.")
    for name in filter(None, (layout.stimulus, *layout.inputs)):
        for outcome in (layout.choice, layout.reward):
            if same(name, outcome):
                raise InputError(
                    f"{outcome} is not known before the choice, so {name}, which holds it, cannot be a stimulus or "
                    "an input. The network sees it on the next trial anyway."
                )


def _choices(column: Column, layout: Layout) -> tuple[np.ndarray, tuple[str, ...]]:
    codes, names = as_actions(column, layout.responses, layout.no_response)
    if layout.responses is None:
        present, counts = np.unique(codes[codes >= 0], return_counts=True)
        if len(present) > 2:
            rarest = column.codes[np.argmax(codes == present[counts.argmin()])]
            raise column.refuse(
                rarest,
                f"the rarest of {len(present)} responses. Pass no_response= if it marks a missed trial, or "
                f"{column.hint()}.",
            )
        codes, names = np.where(codes >= 0, np.searchsorted(present, codes), UNSCORED), [names[k] for k in present]
    if not 2 <= len(names) <= MOST_RESPONSES:
        raise InputError(
            f"{column.name} holds {len(names)} kinds of response, and there must be 2 to {MOST_RESPONSES}."
        )
    return codes, tuple(names)


def _rewards(column: Column, responded: np.ndarray) -> np.ndarray:
    values = column.numbers[column.codes]
    if (bad := responded & ~np.isfinite(values)).any():
        row = int(bad.argmax())
        word = column.words[column.codes[row]]
        raise column.error(
            row, f"{column.name} is {word!r}, but a trial with a response needs a number for its reward."
        )
    _require_small(column, responded)
    return np.where(responded, values, 0).astype(np.float32)


def _require_small(column: Column, counted: np.ndarray) -> None:
    if (large := counted & (np.abs(column.numbers[column.codes]) > LARGEST_INPUT)).any():
        row = int(large.argmax())
        raise column.error(
            row,
            f"{column.name} is {column.words[column.codes[row]]!r}, and a network's inputs must lie within "
            f"±{LARGEST_INPUT}. Divide the column, so that its values are about 1.",
        )


def _filled(column: Column, fix: str = "Fill it in.") -> np.ndarray:
    values = as_label(column, None)
    gaps = values == "" if values.dtype.kind == "U" else np.isnan(values)
    if gaps.any():
        raise column.refuse(column.codes[gaps.argmax()], f"and it cannot be missing. {fix}")
    return values


def _as_written(column: Column) -> np.ndarray:
    """Text, but with a number's decimal comma made a point."""
    pairs = zip(column.words, column.numbers.tolist(), strict=True)
    return np.array([repr(value) if "," in word and value == value else word for word, value in pairs])[column.codes]


def _sessions(rows: Rows, name: str | None, bare: Episodes) -> np.ndarray:
    """Counted from 0 within each episode."""
    if name is None:
        return np.zeros(bare.steps, dtype=np.int64)
    values = _filled(rows.columns[name])[rows.order]
    begins = (bare.clock == 0) | (values != np.roll(values, 1))
    seen = set()
    for step, episode in zip(np.flatnonzero(begins), bare.episode_index[begins], strict=True):
        if (episode, values[step]) in seen:
            problem = f"{name} {values[step]} comes back after another. Sort the rows by session and trial."
            raise rows.columns[name].error(int(rows.order[step]), problem)
        seen.add((episode, values[step]))
    count = begins.cumsum()
    return count - np.repeat(count[bare.offsets[:-1]], bare.lengths)


def _require_rising(rows: Rows, column: Column, follows: np.ndarray) -> None:
    values = _filled(column)[rows.order]
    if values.dtype.kind == "U":
        raise column.refuse(0, "but env.trial must hold numbers. Name another column, or leave it out.")
    if (back := follows & (values <= np.roll(values, 1))).any():
        step = int(back.argmax())
        raise column.error(
            int(rows.order[step]),
            f"{column.name} is {values[step]} after {values[step - 1]}. Sort the rows, remove a repeated one, or "
            "name the column that starts the count again in env.episode or env.session.",
        )


def _stimuli(rows: Rows, name: str | None, session: np.ndarray) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """Each trial's stimulus numbered within its session and among all, and their names. A session's are its own."""
    if name is None:
        return 0 * session, 0 * session, ()
    words, codes = np.unique(_filled(rows.columns[name])[rows.order], return_inverse=True)
    pairs, shown = np.unique(session * len(words) + codes, return_inverse=True)
    if len(pairs) > MOST_STIMULI:
        raise InputError(
            f"{name} holds {len(pairs)} stimuli over all sessions, and the limit is {MOST_STIMULI}. Number them alike "
            "for every participant, or put a measured quantity in env.inputs."
        )
    sessions, which = np.divmod(pairs, len(words))
    within = np.arange(len(pairs)) - np.searchsorted(sessions, sessions)
    names = (f"{s + 1}:{words[k]}" if session.any() else str(words[k]) for s, k in zip(sessions, which, strict=True))
    return within[shown], shown, tuple(names)
