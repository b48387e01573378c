"""Find the long numeric ids that a float has rounded, so that several may have become one."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal

EXACT = 2**53  # a float holds every whole number below this
CODE = r"0\d+|\d{16,}"  # digits such as 007, which no amount would be written as
ROUNDED = "a long number whose last digits were lost to rounding. Save the ids from their source as text."
_AS_FLOAT = re.compile(r"(\d+[.,]\d+([eE]\+?\d{1,2})?|\d[eE]\+\d{1,2})")
_SHORTENED = 10**11  # from here on, a spreadsheet saves 123456789012 as 1.23457E+11
_KEPT_DIGITS = 14  # rounding leaves at least so many. A time in nanoseconds, say, has fewer before its zeros.
_UNLIKELY = 1e-3


def first_rounded(words: Iterable[str]) -> str | None:
    """The first id that is written as a float too short to hold it, or that rounding has evidently made."""
    long = []
    for word in words:
        if _is_short_float(word):
            return word
        if word.isdecimal() and len(word) < 40 and int(word) >= EXACT:
            long.append(word)
    if len(long) < 2 or max(len(word.strip("0")) for word in long) < _KEPT_DIGITS:
        return None
    # Floats of this size lie far apart, so a true id is seldom one of them.
    chance = math.prod(2 / math.ulp(float(word)) for word in long)
    if chance < _UNLIKELY and all(map(_is_a_float, long)):
        return long[0]
    return None


def _is_short_float(word: str) -> bool:
    if not _AS_FLOAT.fullmatch(word):
        return False
    value = Decimal(word.replace(",", "."))
    lacks_digits = len(value.as_tuple().digits) <= value.adjusted()
    return value >= EXACT or (value >= _SHORTENED and lacks_digits)


def _is_a_float(word: str) -> bool:
    """Whether these are a float's digits in full, or its shortest digits followed by zeros."""
    value = float(word)
    return Decimal(word) in (Decimal(value), Decimal(repr(value)))
