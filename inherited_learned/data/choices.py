"""Read a table that has one row for each trial of a choice task."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from inherited_learned.data.actions import UNSCORED
from inherited_learned.data.choice_checks import ACCURACY_FIX, refuse_accuracy, refuse_copies, require_amounts
from inherited_learned.data.columns import Category, Column, as_actions, as_label
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.gap_codes import refuse_gap_codes
from inherited_learned.data.headers import MissingColumns
from inherited_learned.data.leaks import levels, refuse_giveaways, refuse_recoded
from inherited_learned.data.outcomes import After, as_outcome, categories_in
from inherited_learned.data.printed import unwrapped
from inherited_learned.data.sources import Paths
from inherited_learned.data.trials import FILE, Rows, features_of, read_rows
from inherited_learned.errors import InputError

MOST_RESPONSES, MOST_STIMULI, LARGEST_INPUT = 16, 64, 10
# Prefixes of the labels that hold `inputs`, `after`, `keep` and `labels`, and the label that holds `signal`.
INPUT, AFTER, KEPT, OWN, SIGNAL = "input/", "after/", "kept/", "own/", "signal"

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
    after: Sequence[str] = ()
    categorical: Sequence[str] = ()
    signal: str | None = None
    context: str | None = None
    correct: str | None = None
    labels: Sequence[str] = ()
    keep: Sequence[str] = ()
    only: Sequence[str] = ()
    responses: Sequence[str] | None = None
    no_response: Sequence[str] = ()
    decimal: str | None = None
    charset: str | None = None
    simulated: bool = False


class Choices(NamedTuple):
    """A table's trials, and the names of its responses, stimuli, further inputs and further outcomes."""

    episodes: Episodes  # with the labels of a `ChoiceDataset`, but no observations yet
    responses: tuple[str, ...]
    stimuli: tuple[str, ...]
    inputs: tuple[str, ...]
    after: tuple[After, ...] = ()


class _Responses(Column):
    def hint(self) -> str:
        return "list the responses in env.responses=[...]"


class _Measure(Column):
    def hint(self) -> str:
        return "name the column in env.categorical, if it holds numbers alone or words alone"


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
        for key in ("episode", "inputs", "after", "labels", "keep"):
            for name in getattr(layout, key):
                if "," in name and name in absent:
                    text = f"There is no column named {name}. Several go in brackets: 'env.{key}=[{name}]'"
        raise InputError(text) from None


def _read(paths: Paths, layout: Layout) -> Choices:
    trial = (layout.choice, layout.reward, layout.stimulus, layout.session, layout.trial)
    further = (layout.context, layout.correct, layout.signal, *layout.inputs, *layout.after)
    used = [name for name in (*trial, *further, *layout.labels, *layout.keep) if name is not None]
    measures = (*layout.inputs, *layout.after, *layout.labels)
    if stray := [name for name in layout.categorical if name not in measures]:
        raise InputError(f"env.categorical names {stray[0]}, which is not in env.inputs, env.after or env.labels.")
    if FILE in used:
        raise InputError(f"{FILE} can stand only for env.participant or env.episode. Name a column instead.")
    rows = read_rows(
        paths, list(layout.episode), layout.participant, used, layout.decimal, layout.charset, _only(layout)
    )
    for name, column in rows.columns.items():
        kind = _Responses if name in (layout.choice, layout.correct) else _Measure if name in measures else _Other
        rows.columns[name] = kind(*(getattr(column, field.name) for field in fields(Column)))
    columns, order = rows.columns, rows.order
    typed = [name for name in measures if columns[name].categorical and np.isfinite(columns[name].numbers).any()]
    layout = replace(layout, categorical=[*layout.categorical, *typed])
    _refuse_copies(columns, layout)
    choice, responses = _choices(columns[layout.choice], layout)
    bare = Episodes(np.empty((len(order), 0), dtype=np.float32), rows.offsets, choice[order], groups=rows.groups)
    session = _sessions(rows, layout.session, bare)
    if layout.trial is not None:
        _require_rising(rows, unwrapped(columns[layout.trial]), (bare.clock > 0) & (session == np.roll(session, 1)))
    stimulus, shown, stimuli = _stimuli(rows, layout.stimulus, session)
    reward = _rewards(unwrapped(columns[layout.reward]), choice >= 0)
    labels = {"reward": reward[order], "session": session, "stimulus": stimulus, "shown": shown}
    if layout.context is not None:
        labels["context"] = np.unique(_filled(columns[layout.context]), return_inverse=True)[1][order]
    if layout.correct is not None:
        labels["correct"] = _better_responses(columns[layout.correct], responses)[order]
        refuse_accuracy(layout.correct, replace(bare, labels=labels))
    measured = {name: columns[name] if name in layout.categorical else unwrapped(columns[name]) for name in measures}
    values, inputs = _inputs([measured[name] for name in layout.inputs], layout.categorical, order)
    labels |= {INPUT + name: column for name, column in zip(inputs, values.T, strict=True)}
    after = []
    for name in layout.after:
        categorical = name in layout.categorical
        outcome, values = as_outcome(measured[name], choice >= 0, reward, layout.no_response, categorical=categorical)
        labels[AFTER + name] = values[order]
        after.append(outcome)
    _refuse_leaks(columns | measured, layout, order, bare, session)
    if layout.signal is not None:
        labels[SIGNAL] = _signal(unwrapped(columns[layout.signal]))[order]
    for name in layout.labels:
        own = _filled(measured[name], "Name it in env.keep instead.")[order]
        if name in layout.categorical:
            own = own.astype(str)
        else:
            refuse_gap_codes(measured[name])
        labels[OWN + name] = own
    labels |= {KEPT + name: _as_written(columns[name])[order] for name in layout.keep}
    return Choices(replace(bare, labels=labels), responses, stimuli, inputs, tuple(after))


def _only(layout: Layout) -> dict[str, list[str]]:
    """Each entry is `column:value`, or a column alone."""
    wanted: dict[str, list[str]] = {}
    for entry in layout.only:
        name, _, value = entry.partition(":")
        wanted.setdefault(name, []).extend([value.strip()] if value.strip() else [])
    return wanted


def _refuse_copies(columns: dict[str, Column], layout: Layout) -> None:
    problem = "env.choice and env.reward both hold {name}. Give each its own column."
    refuse_copies(columns, [layout.choice], [layout.reward], problem)
    before, later = [*filter(None, [layout.stimulus]), *layout.inputs], [layout.choice, layout.reward, *layout.after]
    problem = (
        "{other} is not known before the choice, so {name}, which holds it, cannot be a stimulus or an input. The "
        "network sees it on the next trial anyway."
    )
    refuse_copies(columns, before, later, problem)
    problem = "env.signal={name} holds the same as {other}, which the network is given. Name a measured signal."
    refuse_copies(columns, [*filter(None, [layout.signal])], [*before, *later], problem)


def _refuse_leaks(
    columns: dict[str, Column], layout: Layout, order: np.ndarray, bare: Episodes, session: np.ndarray
) -> None:
    names = [*filter(None, [layout.stimulus]), *layout.inputs]
    if not names:
        return
    before = {name: levels(columns[name])[0][order] for name in names}
    later = {name: levels(columns[name])[0][order] for name in (layout.reward, *layout.after)}
    refuse_recoded(before, {layout.choice: bare.require_actions()} | later, bare)
    if not layout.simulated:  # an agent may follow its inputs without fail
        refuse_giveaways([columns[name] for name in names], order, bare, session)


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
    require_amounts(column, responded)
    return np.where(responded, values, 0).astype(np.float32)


def _better_responses(column: Column, responses: tuple[str, ...]) -> np.ndarray:
    _filled(column)
    try:
        return as_actions(column, responses, ())[0]
    except InputError as error:
        raise InputError(f"{error} {ACCURACY_FIX}") from None


def _inputs(columns: list[Column], categorical: Sequence[str], order: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    listed: dict[str, Sequence[Category]] = {}
    for column in columns:
        if column.name in categorical:
            listed[column.name] = categories_in(column, _filled(column)).tolist()
        else:
            require_amounts(column, np.ones(len(order), dtype=bool))
    return features_of(columns, listed, order)


def _signal(column: Column) -> np.ndarray:
    values = as_label(column, None)
    if values.dtype.kind == "U":
        raise column.refuse(column.codes[np.argmax(values != "")], "but env.signal must hold numbers. Name another.")
    known = ~np.isnan(values)
    require_amounts(column, known)
    if len(np.unique(values[known])) < 2:
        raise InputError(f"{column.name} never varies, so there is nothing to predict. Name another in env.signal.")
    return values.astype(np.float32)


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
