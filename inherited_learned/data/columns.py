"""Turn a column of text, from one table or several, into observations, actions, a label or names."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from inherited_learned.data import cells
from inherited_learned.data.actions import UNSCORED
from inherited_learned.data.long_ids import EXACT
from inherited_learned.data.text_table import TextTable
from inherited_learned.errors import InputError

MAX_CATEGORIES = 1000
# Amounts and clock times, which would otherwise pass for categories: 50%, 0.5 s, 500ms, $3, 12:30.
_AMOUNT = re.compile(
    r"['<>~$€£]\s*[+−-]?[\d.,]+|[+−-]?(\d*[.,]\d+\s*[^\d\s]+|\d+\s*([%°$€£]|[mcµ]?[ms]|sec|deg|[mc]?m/s))|\d+:\d\d[\d:.,]*"
)

Category = str | float


@dataclass(frozen=True, eq=False)
class Column:
    """Step `i` holds `words[codes[i]]`. Each file's distinct cells are judged once, in order of first appearance."""

    name: str
    words: list[str]
    numbers: np.ndarray  # (words,), NaN where the word is no number
    codes: np.ndarray  # (steps,)
    error: Callable[[int, str], InputError]  # for a step
    categorical: bool = False  # whether its type says that it holds names
    typed: bool = False  # whether its tables tell a gap from any text

    def refuse(self, word: int | np.integer, problem: str) -> InputError:
        """An error that points to the first row with this word."""
        return self.error(int(np.argmax(self.codes == word)), f"{self.name} is {self.words[word]!r}, {problem}")

    def hint(self) -> str:
        """How the user can say what the column's values mean."""
        return f"list the column's values in categories={{{self.name!r}: [...]}}"


def factorize(values: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The distinct values in order of appearance, and each value's place among them."""
    places = {word: place for place, word in enumerate(dict.fromkeys(values))}
    return list(places), np.fromiter(map(places.__getitem__, values), np.int64, len(values))


def gather(
    tables: Sequence[TextTable], name: str, decimal: str | None, error: Callable[[int, str], InputError]
) -> Column:
    """One column of all the tables. Text is read as numbers under each table's own decimal mark."""
    words: list[str] = []
    numbers = []
    codes = []
    for table in tables:
        distinct, local = factorize(table.columns[name])
        if name in table.numbers:
            numbers.append(_widened(table.numbers[name][np.unique(local, return_index=True)[1]]))
        else:
            numbers.append(_parsed(table, name, distinct, decimal))
        codes.append(local + len(words))
        words += distinct
    categorical = any(name in table.categorical for table in tables)
    typed = all(table.typed for table in tables)
    return Column(name, words, np.concatenate(numbers), np.concatenate(codes), error, categorical, typed)


def as_observations(column: Column, listed: Sequence[Category] | None) -> tuple[np.ndarray, list[str] | None]:
    """One number a step, or one code a step and the categories that the codes stand for."""
    values, names = _interpret(column, listed)
    with np.errstate(over="ignore"):
        bad = np.flatnonzero(~np.isfinite(values.astype(np.float32)))
    if len(bad):
        raise column.refuse(bad[0], "and an observation cannot be missing or infinite. Fill it in or remove the row.")
    if names is not None and listed is None and len(names) > MAX_CATEGORIES:
        raise column.refuse(0, f"one of over {MAX_CATEGORIES} different words. Use numbers, or {column.hint()}.")
    return values[column.codes], names


def as_label(column: Column, listed: Sequence[Category] | None) -> np.ndarray:
    """One value a row: text, integers if all are whole and present, or else floats."""
    values, names = _interpret(column, listed)
    if names is not None:
        return np.array([*names, ""])[np.nan_to_num(values, nan=len(names)).astype(np.int64)][column.codes]
    huge = np.flatnonzero(np.abs(values) >= EXACT)
    if len(huge):
        raise column.refuse(huge[0], "which is too large to hold exactly. Rescale it, or put a letter before each.")
    return (values.astype(np.int64) if (values == np.round(values)).all() else values)[column.codes]


def as_actions(
    column: Column, listed: Sequence[Category] | None, no_response: Sequence[Category]
) -> tuple[np.ndarray, list[str]]:
    """One code a step, and the response that each code stands for."""
    column = replace(column, typed=False)  # no response is named NA
    absent = matches(column, no_response) >= 0
    if listed is None:
        blank = np.array([word.casefold() in cells.BLANK_WORDS - {"na"} for word in column.words]) & ~absent
        others = {word for word, gone in zip(column.words, absent | blank | _gaps(column), strict=True) if not gone}
        # In a go/no-go task, "none" is half of the choices.
        if blank.any() and len(others) == 1:
            raise column.refuse(int(np.argmax(blank)), f"which may be a response or the lack of one. {_either(column)}")
        absent |= blank
    values, names = _interpret(column, listed, absent, _either(column))
    if np.isnan(values).all():
        raise column.refuse(0, "and no other row has a response either. Name another column, or leave out action=.")
    if names is None:
        values, names = _numbered_actions(column, values)
    return np.nan_to_num(values, nan=UNSCORED).astype(np.int64)[column.codes], names


def as_identifiers(table: TextTable, name: str) -> tuple[list[str], np.ndarray]:
    """The distinct names in a column, and each row's place among them. They stay text: 1.1 and 1.10 differ."""
    words, codes = factorize(table.text(name))

    def refuse(word: int, problem: str) -> InputError:
        return table.error(int(np.argmax(codes == word)), f"{name} is {words[word]!r}, {problem}")

    has_words = any(not cells.is_number(word) and not cells.is_missing(word) for word in words)
    for place, word in enumerate(words):
        if cells.is_missing(word) and not (table.typed and has_words and word == "NA"):
            raise refuse(place, "so the row belongs nowhere. Fill it in or remove the row.")
    text = [place for place, word in enumerate(words) if not cells.is_number(word)]
    if len(text) == 1 and len(words) > 1 and (codes == text[0]).sum() == 1:
        raise refuse(text[0], "but every other row holds a number. Correct it or remove the row.")
    plain = [re.sub(r"^(\d+)[.,](0{1,2}|0{4,})$", r"\1", word) for word in words]
    require_one_spelling(plain, refuse)
    distinct, merged = factorize(plain)
    return distinct, merged[codes]


def require_one_spelling(words: Sequence[str], refuse: Callable[[int, str], InputError], fix: str = "") -> None:
    """`Left` and `left.`, or `07` and `7`, would silently count as two."""
    first: dict[str, str] = {}
    for place, word in enumerate(words):
        plain = "".join(unicodedata.normalize("NFKC", word).casefold().split()).rstrip(".")
        other = first.setdefault(plain.lstrip("0") if plain.isdigit() else plain, word)
        if other != word:
            raise refuse(place, f"but {other!r} in an earlier row. Spell them alike, or else tell them apart{fix}.")


def matches(column: Column, listed: Sequence[Category]) -> np.ndarray:
    """(words,): each word's place in `listed`, or -1. The number 1 matches `1`, `+1` and `1.0`."""
    places: dict[Category, int] = {}
    for place, item in enumerate(listed):
        places[str(item)] = place
        value = cells.number(item, ".") if isinstance(item, str) else float(item)
        if value is not None and (abs(value) < EXACT or isinstance(item, float)):  # as floats, long ids are alike
            places[value] = place
    pairs = zip(column.words, column.numbers.tolist(), strict=True)
    return np.array([places.get(word, places.get(value, -1)) for word, value in pairs])


def _widened(values: np.ndarray) -> np.ndarray:
    """As float64. A float32's 0.1 stays 0.1, so that it equals the 0.1 of another file or of an option."""
    values = np.where(values == 0, 0, values)  # -0.0 would change a digest
    if values.dtype != np.float32:
        return values.astype(np.float64)
    return np.where(values == values.round(), values, values.astype(str).astype(np.float64))


def _parsed(table: TextTable, name: str, words: list[str], decimal: str | None) -> np.ndarray:
    proven = cells.decimal_marks(words)
    marks = proven | {decimal} if decimal else proven
    numbers = []
    for word in words:
        value = cells.number(word, marks or _marks_elsewhere(table, word))
        if value is None:
            value = cells.truth_value(word)
        elif math.isnan(value):
            fix = "Use one decimal mark throughout." if proven else 'Pass decimal="." or decimal=",".'
            problem = f"{name} is {word!r}, where the mark may set off decimals or thousands. {fix}"
            raise table.error(table.columns[name].index(word), problem)
        numbers.append(math.nan if value is None else value)
    return np.array(numbers)


def _marks_elsewhere(table: TextTable, word: str) -> frozenset[str]:
    """What the rest of the file says of the decimal mark, where the word's own column says nothing."""
    usual = {",": ".", ";": ","}.get(table.separator)
    if usual is None or usual not in word:
        return table.marks
    # A version number such as 2.1 in another column must not turn the 1,234 between semicolons into 1234.
    if table.marks:
        return table.marks | {usual}
    return frozenset(".") if usual == "." else frozenset()


def _either(column: Column) -> str:
    return f"Pass no_response= if it marks a missed trial, or {column.hint()}."


def _gaps(column: Column) -> np.ndarray:
    gaps = np.zeros(len(column.words), dtype=bool)
    sign = "-" if "+" in column.words else None  # beside a plus, a dash is a category
    for place in np.flatnonzero(np.isnan(column.numbers)):
        gaps[place] = cells.is_missing(column.words[place]) and column.words[place] != sign
    return gaps


def _interpret(
    column: Column, listed: Sequence[Category] | None, absent: np.ndarray | None = None, fix: str | None = None
) -> tuple[np.ndarray, list[str] | None]:
    """Each word's number, or else its place among the categories, which are returned too. Gaps are NaN."""
    absent = np.zeros(len(column.words), dtype=bool) if absent is None else absent
    gaps = _gaps(column) | absent
    if listed is not None:
        places = matches(column, listed)
        unknown = np.flatnonzero((places < 0) & ~gaps)
        if len(unknown):
            raise column.refuse(unknown[0], "which is not among its categories. Correct it, or add it to them.")
        spare = next((place for place, item in enumerate(listed) if str(item) == ""), np.nan)
        return np.where(absent, np.nan, np.where(places < 0, spare, places)), [str(item) for item in listed]
    numeric = ~np.isnan(column.numbers) & ~gaps
    text = np.flatnonzero(~numeric & ~gaps)
    if numeric.any() or not len(text):
        strays = [place for place in text if column.words[place].casefold() not in cells.BLANK_WORDS]
        if strays:
            fix = fix or f"Correct it, or {column.hint()}."
            if np.isin(column.codes, strays).sum() <= numeric[column.codes].sum():
                raise column.refuse(strays[0], f"but other rows hold numbers. {fix}")
            raise column.refuse(int(np.argmax(numeric)), f"but other rows hold words. {fix}")
        return np.where(numeric, column.numbers, np.nan), None
    words = [column.words[place] for place in text]
    if all(map(_AMOUNT.fullmatch, words)):
        raise column.refuse(text[0], f"which may be an amount or a category. Write plain numbers, or {column.hint()}.")
    require_one_spelling(words, lambda place, problem: column.refuse(text[place], problem), f": {column.hint()}")
    if column.typed:
        text = np.flatnonzero(~gaps | [word in cells.TYPED_WORDS for word in column.words])
        words = [column.words[place] for place in text]
    order = {word: place for place, word in enumerate(sorted(set(words)))}
    values = np.full(len(column.words), np.nan)
    values[text] = [order[word] for word in words]
    return values, list(order)


def _numbered_actions(column: Column, values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Whole numbers from 0 are kept, since they may already index a model's outputs."""
    present = np.unique(values[~np.isnan(values)])
    if present.tolist() == [-1, 1]:
        return (values + 1) / 2, ["-1", "1"]
    # A negative or far-off number is as likely to mark a miss (-1, 9, 99) as a response (left, or a key's code).
    odd = np.isin(values, present[(present < 0) | (present != np.round(present))])
    odd |= values >= max(9, 2 * len(present))
    if odd.any():
        raise column.refuse(int(np.argmax(odd)), f"but actions are numbered 0, 1, 2 and so on. {_either(column)}")
    return values, [str(code) for code in range(int(present[-1]) + 1)]
