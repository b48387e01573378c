"""Refuse a number that stands for a gap, such as -999, among the amounts of a column."""

import re

import numpy as np

from inherited_learned.data.columns import Column

_CODE = re.compile(r"-?(9{2,}[78]?(\.9+)?|7{3,}|8{3,})|-(9|66|77|88|97|98)|32767|-32768|65535|2147483647|-2147483648")
_MANY = 10  # distinct values, from which a column's range can be told


def refuse_gap_codes(column: Column, counted: np.ndarray | None = None) -> None:
    """A usual code that lies apart from the other values on the `counted` steps would set their scale."""
    words = np.unique(column.codes if counted is None else column.codes[counted])
    values = np.unique(column.numbers[words])
    values = values[np.isfinite(values)]
    is_code = np.array([bool(_CODE.fullmatch(f"{value:.15g}")) for value in values.tolist()], dtype=bool)
    for code in values[is_code]:
        if _lies_apart(code, values[~is_code]):
            problem = "unlike its other values, so it may be a code for a gap. Empty such cells, or rescale the column."
            raise column.refuse(words[np.argmax(column.numbers[words] == code)], problem)


def _lies_apart(code: float, others: np.ndarray) -> bool:
    if not others.any():
        return False
    low, high = others[0], others[-1]
    is_only_loss = code < 0 <= low
    if len(others) >= _MANY:
        return is_only_loss or max(low - code, code - high) > (high - low) / 2
    if code == -9:  # among a few values, this is as likely a true loss
        return 10 * max(-low, high) < 9
    return (is_only_loss and len(others) > 1) or abs(code) > 5 * max(-low, high)
