"""The columns that were read from one table, whatever its format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from inherited_learned.data.cells import decimal_marks, number
from inherited_learned.data.long_ids import ROUNDED, first_rounded
from inherited_learned.errors import InputError


@dataclass(frozen=True)
class TextTable:
    """Some columns of a file as text, with the line that each record came from, and any types that the file gives."""

    path: Path
    columns: dict[str, list[str]]
    rows: list[int]  # each record's line in the file, or its number there, from 1
    marks: frozenset[str] = frozenset()  # the decimal marks that the first rows prove, in any column of numbers
    separator: str = ","
    names: Sequence[str] = ()  # of all the file's columns
    numbers: Mapping[str, np.ndarray] = field(default_factory=dict)  # the values of each column whose type is numeric
    categorical: frozenset[str] = frozenset()  # the columns whose type says that they hold names
    typed: bool = False  # whether the format tells a gap from any text, as a data frame does

    def error(self, record: int, problem: str) -> InputError:
        """An error that points to this record's line."""
        return InputError(f"{self.path}, row {self.rows[record]}: {problem}")

    def select(self, records: Sequence[int]) -> "TextTable":
        """These records alone."""
        columns = {name: [cells[record] for record in records] for name, cells in self.columns.items()}
        numbers = {name: values[list(records)] for name, values in self.numbers.items()}
        return replace(self, columns=columns, numbers=numbers, rows=[self.rows[record] for record in records])

    def text(self, column: str) -> list[str]:
        """A column of names, none of which may be empty, or a number that was rounded."""
        values = self.columns[column]
        if "" in values:
            raise self.error(values.index(""), f"{column} is empty. Fill it in or remove the row.")
        rounded = first_rounded(dict.fromkeys(values))
        if column in self.numbers and self.numbers[column].dtype != np.float64:
            coarse = np.flatnonzero(np.spacing(np.abs(self.numbers[column])) > 1)
            rounded = values[coarse[0]] if len(coarse) else rounded
        if rounded is not None:
            raise self.error(values.index(rounded), f"{column} is {rounded}, {ROUNDED}")
        return values

    def whole_numbers(self, column: str) -> np.ndarray:
        """A column in which every cell must be a whole number, as int64."""
        values = self.text(column)
        distinct = dict.fromkeys(values)
        marks, parsed = decimal_marks(distinct) or self.marks, {}
        for value in distinct:
            found = number(value, marks)
            if found is None or not (found.is_integer() and abs(found) < 2**53):
                raise self.error(values.index(value), f"{column} is {value!r}. Write it as a plain whole number.")
            parsed[value] = int(found)
        return np.array([parsed[value] for value in values], dtype=np.int64)
