"""Numbers that were saved as a program prints them, such as `[0.5]` or `tensor(0.5)`, and would pass for words."""

import re
from dataclasses import replace

import numpy as np

from inherited_learned.data import cells
from inherited_learned.data.columns import Column

_CALL = r"\b(?:\w+\.)*(?:tensor|\w*array|matrix|float\d*|double|u?int\d*|bool_?|decimal|list|c)[([]"
_R_INDEX = r"^\[1\]\s+(?=\S)"
_WRAPPED = re.compile(
    rf"{_CALL}.*[])]|{_R_INDEX}.*|<tf\.Tensor.*>|\[.*\]|\(.*\)|\{{.*\}}|b?'.*'|np\.\w+_", re.IGNORECASE | re.DOTALL
)
# A keyword such as dtype=float32 or grad_fn=<Add>, and whatever else is no value.
_PACKAGING = re.compile(
    rf"{_CALL}|{_R_INDEX}|<tf\.Tensor:|numpy=|\w+=(?:\([^)]*\)|<[^>]*>|'[^']*'|[\w.]+)|^b(?=')|\bnp\.|_\b|[][(){{}}>,;']",
    re.IGNORECASE,
)
_VALUE = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|nan)|true|false|none|\.\.\.", re.IGNORECASE)
# A row of decimals with no brackets, a printed pandas series, and an accountant's negative number.
_SEVERAL = re.compile(r"-?\d+\.\d+(?:[\s,;]+-?\d+\.\d+)+|\d+\s+\S*\d.*dtype: \w+|\([\d.]+\)", re.DOTALL)
# A decimal inside any brackets. A few of these may name conditions, but so many are measurements.
_BRACKETED, _MOST_CONDITIONS = re.compile(r"[([{<][^)\]}>]*\d\.\d"), 20


def unwrapped(column: Column) -> Column:
    """With each printed number as that number. A column whose cells hold several is refused."""
    words, numbers, several, others = list(column.words), column.numbers.copy(), list[int](), False
    for place in np.flatnonzero(np.isnan(numbers)).tolist():
        word = words[place]
        values = _PACKAGING.sub(" ", word).split() if _WRAPPED.fullmatch(word) else [""]
        is_printed = all(map(_VALUE.fullmatch, values))
        if _SEVERAL.fullmatch(word) or (is_printed and len(values) > 1):
            several.append(place)
        elif is_printed and values != ["..."]:
            words[place] = value = values[0] if values else ""
            truth = cells.truth_value(value)
            numbers[place] = float(value) if cells.is_number(value) else np.nan if truth is None else truth
        else:
            others |= not cells.is_missing(word) and word.casefold() not in cells.BLANK_WORDS
    bracketed = [place for place in np.flatnonzero(np.isnan(numbers)).tolist() if _BRACKETED.search(words[place])]
    is_measured = len({words[place] for place in bracketed}) > _MOST_CONDITIONS
    if is_measured or (several and not others):
        problem = "which is not one plain number. Write bare numbers, each in a column of its own, or, for categories"
        raise column.refuse((several or bracketed)[0], f"{problem}, {column.hint()}.")
    return replace(column, words=words, numbers=numbers)
