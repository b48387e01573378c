"""Keep the rows of tables that hold given values, and refuse a filter that would lose rows to a slip."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher

from inherited_learned.data import cells
from inherited_learned.data.long_ids import EXACT
from inherited_learned.data.text_table import TextTable
from inherited_learned.errors import InputError, suggest

_ALIKE, _RARE = 0.8, 0.1  # a share of two words' letters, and of the rows that hold the value


def filtered(tables: list[TextTable], only: Mapping[str, Sequence[str]]) -> list[TextTable]:
    """A row is kept if each column of `only` holds one of the values listed, or anything if none is listed."""
    for name, values in only.items():
        _require_clear_matches(tables, name, values)
    for name, values in only.items():
        tables = [_kept(table, name, values) for table in tables]
    return tables


def _kept(table: TextTable, name: str, values: Sequence[str]) -> TextTable:
    words = dict.fromkeys(table.columns[name])
    if values:
        meanings = set(map(_meaning, values))
        wanted = {word for word in words if _meaning(word) in meanings}
    else:
        wanted = {word for word in words if not cells.is_missing(word)}
    if not wanted:
        hint = _hint(values[0], list(words)) if values else "Name another column."
        raise InputError(f"{table.path} has no row in which {name} is {' or '.join(values) or 'filled in'}. {hint}")
    return table.select([record for record, word in enumerate(table.columns[name]) if word in wanted])


def _require_clear_matches(tables: list[TextTable], name: str, values: Sequence[str]) -> None:
    """Each value must be in some table, and no cell that is left out may be another spelling of it."""
    counts = Counter(word for table in tables for word in table.columns[name])
    meanings = {word: _meaning(word) for word in counts}
    wanted = {_meaning(value): value for value in values}
    dropped = [word for word in counts if meanings[word] not in wanted]
    for meaning, value in wanted.items():
        rows = sum(count for word, count in counts.items() if meanings[word] == meaning)
        if not rows:
            where = tables[0].path if len(tables) == 1 else "The data"
            raise InputError(f"{where} has no row in which {name} is {value}. {_hint(value, list(counts))}")
        for word in dropped:
            if _is_respelt(word, value) or _is_mistyped(word, value, is_rare=counts[word] <= _RARE * rows):
                table = next(table for table in tables if word in table.columns[name])
                raise table.error(
                    table.columns[name].index(word),
                    f"{name} is {word!r}, which is nearly the {value!r} of env.only. Spell them alike, add it to "
                    "env.only, or remove such rows.",
                )


def _meaning(word: str, mark: str = ".") -> str | float:
    """The same for `Test` and `test`, and for `1`, `1.0` and `TRUE`. A long id stays text, since a float rounds it."""
    value = cells.number(word, mark)
    if value is None:
        value = cells.truth_value(word)
    if value is not None and abs(value) < EXACT:
        return value
    return unicodedata.normalize("NFC", word).casefold()


def _is_respelt(word: str, value: str) -> bool:
    """Whether they differ only in the decimal mark, in spaces, accents, quotes or what joins their parts."""
    if cells.is_number(word) and cells.is_number(value):
        return _meaning(word, ",") == _meaning(value)
    return _bare(word) == _bare(value)


def _bare(word: str) -> str:
    letters = unicodedata.normalize("NFKD", word).casefold()
    return re.sub(r"[\s_'\"\[\]\u0300-\u036f]|[.,;]$|(?<=\D)[.-](?=\w)", "", letters)


def _is_mistyped(word: str, value: str, *, is_rare: bool) -> bool:
    """Conditions often differ in a digit or in one letter, as do `cueA` and `cueB`, but then both are common."""
    word, value = word.casefold(), value.casefold()
    if abs(len(word) - len(value)) > 1 or re.findall(r"\d+", word) != re.findall(r"\d+", value):
        return False
    if cells.is_number(word) or SequenceMatcher(None, word, value).ratio() < _ALIKE:
        return False
    has_same_ends = (word[0], word[-1]) == (value[0], value[-1])
    return is_rare or (has_same_ends and (len(word) != len(value) or sorted(word) == sorted(value)))


def _hint(value: str, words: list[str]) -> str:
    return suggest(value, [word[:40] for word in words[:30] if word])
