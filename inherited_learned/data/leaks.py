"""Refuse the inputs of a choice table that give away the choice, or what follows it.

A person never follows a rule without fail. So where some columns tell the choice on all but a stray trial, and chance
cannot explain that, they were made from the choice.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from inherited_learned.data.columns import Column
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError

_UNLIKELY = 1e-5
_SLIPS = 0.005  # logs have faults, so columns may leave this share of the errors that are made without them


def refuse_recoded(before: Mapping[str, np.ndarray], later: Mapping[str, np.ndarray], trials: Episodes) -> None:
    """No column that is known `before` the choice may match a `later` one, value for value. All are from `levels`."""
    answered = trials.require_actions() >= 0
    people = _people(trials)[answered]
    for name, values in before.items():
        for other, outcomes in later.items():
            cells, target = values[answered], outcomes[answered]
            if _errors(target, cells) <= _SLIPS * _errors(people, cells) and _tells(cells, target, people):
                raise InputError(
                    f"{other} is not known before the choice, so {name}, which holds it in another coding, cannot be "
                    "a stimulus or an input. The network sees it on the next trial anyway."
                )


def refuse_giveaways(columns: Sequence[Column], order: np.ndarray, trials: Episodes, session: np.ndarray) -> None:
    """No set of these columns may tell whether some response was made."""
    choice = trials.require_actions()
    responses = np.unique(choice[choice >= 0])
    if len(responses) == 2:
        responses = responses[:1]
    for response in responses:
        names = next(_giveaways(columns, order, trials, session, choice == response), None)
        if names:
            raise InputError(
                f"The choice can be read from {' and '.join(names)}, so the network would be given its "
                "answer. Leave what depends on the choice out of env.inputs and env.stimulus. If an agent without "
                "noise made these choices, set env.simulated=true."
            )


def levels(*columns: Column) -> list[np.ndarray]:
    """For each column, (steps,) whole numbers that are equal where cells are, and that rise with their numbers."""
    numbers = np.concatenate([column.numbers for column in columns])
    words = np.array([word for column in columns for word in column.words], dtype=object)
    is_word = np.isnan(numbers)
    codes = np.unique(np.nan_to_num(numbers), return_inverse=True)[1]
    codes[is_word] = len(codes) + np.unique(words[is_word], return_inverse=True)[1]
    parts = np.split(codes, np.cumsum([len(column.words) for column in columns])[:-1])
    return [part[column.codes] for part, column in zip(parts, columns, strict=True)]


def _giveaways(
    columns: Sequence[Column], order: np.ndarray, trials: Episodes, session: np.ndarray, target: np.ndarray
) -> Iterator[list[str]]:
    inputs = {column.name: values[order] for column, values in zip(columns, levels(*columns), strict=True)}
    choice, people = trials.require_actions(), _people(trials)
    answered = choice >= 0
    last = np.where(trials.clock > 0, np.roll(choice, 1), -1)
    # A coding may differ between people or sessions, as counterbalanced keys do, or be one of staying and switching.
    scopes = [
        (answered, np.zeros_like(people), people),
        (answered, people, people),
        (answered, sessions := _joint(trials.episode_index, session), sessions),
        (answered & (last >= 0), last, _joint(people, last)),
    ]
    for rows, scope, owners in scopes:
        known = {name: values[rows] for name, values in inputs.items()}
        for names in _candidates(known, scope[rows], target[rows]):
            if _tells(_joint(scope[rows], *(known[name] for name in names)), target[rows], owners[rows]):
                yield names
    known = {name: values[answered] for name, values in inputs.items()}
    target, people = target[answered], people[answered]
    for column in columns:
        values = known[column.name]
        # An amount on one side of a threshold, such as a reaction time with the response's sign.
        if target.any() and not target.all() and not np.isnan(column.numbers).any():
            side = (values >= values[target].min()) & (values <= values[target].max())
            if _tells(side, target, people):
                yield [column.name]
        # The chosen option's amount or picture, beside those of the options.
        others = [name for name in known if name != column.name]
        if len(others) > 1:
            equal = np.column_stack([known[name] == values for name in others])
            rows = equal.sum(axis=1) == 1
            if 2 * rows.sum() > len(rows) and _tells(equal[rows].argmax(axis=1), target[rows], people[rows]):
                yield [column.name, *(others[place] for place in np.flatnonzero(equal[rows].any(axis=0)))]


def _candidates(known: Mapping[str, np.ndarray], scope: np.ndarray, target: np.ndarray) -> Iterator[list[str]]:
    """Each column alone, and a set of them that fixes the target and has no column to spare. Nothing if none does."""
    allowed = _SLIPS * _errors(scope, target)

    def fixes(names: list[str]) -> bool:
        return _errors(_joint(scope, *(known[name] for name in names)), target) <= allowed

    names = sorted(known, key=lambda name: -len(np.unique(known[name])))
    if not len(target) or not fixes(names):
        return
    yield from ([name] for name in known)
    for name in list(names):
        rest = [other for other in names if other != name]
        if fixes(rest):
            names = rest
    if len(names) > 1:
        yield names


def _tells(cells: np.ndarray, target: np.ndarray, owners: np.ndarray) -> bool:
    """Whether most trials have the cell of an earlier one, and its target too, beyond each owner's habits."""
    if _errors(cells, target) > _SLIPS * _errors(owners, target):
        return False
    repeats = np.ones(len(cells), dtype=bool)
    repeats[np.unique(cells, return_index=True)[1]] = False
    habit = _joint(owners, target)
    chances = np.bincount(habit)[habit] / np.bincount(owners)[owners]
    return bool(2 * repeats.sum() >= len(cells) and np.log(chances[repeats]).sum() < np.log(_UNLIKELY))


def _errors(cells: np.ndarray, target: np.ndarray) -> int:
    """How many trials do not have the commonest target of their cell."""
    _, first, counts = np.unique(_joint(cells, target), return_index=True, return_counts=True)
    commonest = np.zeros(int(cells.max(initial=0)) + 1, dtype=np.int64)
    np.maximum.at(commonest, cells[first].astype(np.int64), counts)
    return len(cells) - int(commonest.sum())


def _joint(*columns: np.ndarray) -> np.ndarray:
    """One code from 0 for each combination of the columns' whole numbers, which start at -1 or above."""
    codes = np.zeros(len(columns[0]), dtype=np.int64)
    for values in columns:
        codes = np.unique(codes * (int(values.max(initial=0)) + 2) + values, return_inverse=True)[1]
    return codes


def _people(trials: Episodes) -> np.ndarray:
    return np.unique(np.asarray(trials.groups), return_inverse=True)[1][trials.episode_index]
