"""The step of training at which each of some checkpoints was saved: from the files, or from their names."""

import os
import re
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from inherited_learned.errors import InputError
from inherited_learned.networks.torch.checkpoint_files import SUFFIXES, numbers_in

_BY_HAND = "Pass checkpoints={step: path, ...}."
_KEYS = ("global_step", "num_timesteps", "step", "steps", "iteration", "iter_num", "iter", "update", "epoch")
_NUMBER = re.compile(r"(\d{1,3}(?:,\d{3})+|\d+(?:\.\d+)?(?:e[+-]?\d{1,2}(?!\d))?)([kKM](?![a-zA-Z]))?")
_FACTORS = {None: 1, "k": 1000, "K": 1000, "M": 1_000_000}
_STEP = re.compile(r"steps?$")
_OTHER_COUNTER = re.compile(r"(epochs?|iter|iterations?|updates?|episodes?|frames?)$|^(ep?|it)$")
_NO_COUNTER = re.compile(
    r"(loss|accuracy|reward|return|score|error|seed|fold|rank|trial|version)s?$|^(acc|ppl|lr|val)$"
)


class _Number(NamedTuple):
    """One in a name."""

    value: Fraction
    text: str
    before: str  # all of the name up to it
    after: str

    @property
    def word(self) -> str:
        """What the name calls it: the word that comes just before."""
        found = re.search(r"([a-z]+)[-_=. ]?$", self.before.lower())
        return found[1] if found else ""

    @property
    def is_step(self) -> bool:
        """As in `step_500` or `model_500_steps`."""
        return bool(_STEP.search(self.word) or re.fullmatch(r"[-_ ]?(time)?steps(\D*|_\d+\D*)", self.after.lower()))

    @property
    def is_counter(self) -> bool:
        """Whether the name says that it counts training."""
        return self.is_step or bool(_OTHER_COUNTER.search(self.word))

    @property
    def may_count(self) -> bool:
        """Whether it is whole, has one reading, and is not said to be something else."""
        if self.value.denominator != 1 or re.match(r"_0\d\d(?!\d)", self.after):  # 1_000 may be one number or two
            return False
        if "e" in self.text and self.before[-1:].isalpha() and not self.is_step:  # s1e5 may be seed 1, epoch 5
            return False
        if self.is_counter:
            return True
        is_decimal = re.fullmatch(r"\d+\.\d+", self.text)
        return not (is_decimal or self.before.endswith("=") or _NO_COUNTER.search(self.word))


def steps_of(paths: Sequence[Path]) -> list[int]:
    """One for each, or an error that asks for them.

    A name that calls a number its step or its epoch is believed. A bare number is believed unless the steps in the
    files have another order.
    """
    names = _names(paths)
    numbers = [_numbers(name) for name in names]
    forms = [_NUMBER.sub("0", name) for name in names]
    odd = [name for name, form, own in zip(names, forms, numbers, strict=True) if form != forms[0] or not own]
    column = [] if odd else _counting(list(zip(*numbers, strict=True)))
    by_name = [int(number.value) for number in column]
    if column and column[0].is_counter:
        return by_name
    by_file = _steps_in_files(paths)
    if by_name and (not by_file or _in_one_order(by_name, by_file)):
        return by_name
    if by_file:
        return by_file
    if odd:
        named = " and ".join(dict.fromkeys([names[0], odd[0]]))
        raise InputError(f"Cannot tell the steps of {named}. Give a pattern such as 'step_*.pt'. {_BY_HAND}")
    raise InputError(f"Cannot tell which number in {names[0]} is the step, or two have one step. {_BY_HAND}")


def _names(paths: Sequence[Path]) -> list[str]:
    """Without their suffixes, and with their folders where the files' own names do not differ."""
    common = Path(os.path.commonpath([path.absolute().parent for path in paths]))
    differ = len({path.name for path in paths}) == len(paths)
    names = []
    for path in paths:
        name = path.name if differ else path.absolute().relative_to(common).as_posix()
        names.append(next((name.removesuffix(suffix) for suffix in SUFFIXES if name.endswith(suffix)), name))
    return names


def _numbers(name: str) -> list[_Number]:
    found = []
    for match in _NUMBER.finditer(name):
        value = Fraction(match[1].replace(",", "")) * _FACTORS[match[2]]
        found.append(_Number(value, match[0], name[: match.start()], name[match.end() :]))
    return found


def _counting(columns: list[tuple[_Number, ...]]) -> Sequence[_Number]:
    """The one column of numbers that can be the step; or none. A column has the same place in every name."""
    varying = [column for column in columns if len(_values(column)) > 1 or len(column) == 1]
    if any(column[0].word.endswith("step") for column in columns if column not in varying):
        return []  # all are from one step
    counters = [column for column in varying if column[0].is_counter]
    chosen = [column for column in counters if column[0].is_step] or counters
    if not chosen:
        chosen = [column for column in varying if all(number.may_count for number in column)]
        chosen = chosen[-1:] if len(columns[0]) == 1 else chosen
        # Another number that varies too may be the step, unless it is a score.
        others = [column for column in varying if column not in chosen and not _is_score(column)]
        if others and len(columns[0]) > 1:
            return []
    if len(chosen) != 1 or len(_values(chosen[0])) < len(chosen[0]):
        return []
    column = chosen[0]
    steps = [number.value for number in column]
    if not all(_in_one_order(steps, [number.value for number in other]) for other in counters):
        return []  # as where the step starts again in each epoch
    return column if all(number.may_count for number in column) else []


def _is_score(column: Sequence[_Number]) -> bool:
    return any(number.value.denominator != 1 for number in column)


def _values(column: Sequence[_Number]) -> set[Fraction]:
    return {number.value for number in column}


def _steps_in_files(paths: Sequence[Path]) -> list[int]:
    """Under the first key that all have, with no step twice; or none."""
    held = []
    for path in paths:
        content = numbers_in(path)
        held.append({key: step for key in _KEYS if (step := _whole(content.get(key))) is not None})
        if not held[-1]:
            return []
    columns = {key: [each[key] for each in held] for key in _KEYS if all(key in each for each in held)}
    for steps in columns.values():
        if len(set(steps)) == len(steps) and _in_one_order(steps, columns.get("epoch", steps)):
            return steps
    return []


def _whole(value: Any) -> int | None:
    """A count, which may be saved as a float, a tensor or text."""
    try:
        number = float(value)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        return None
    return int(number) if number.is_integer() else None


def _in_one_order(steps: Sequence[Any], others: Sequence[Any]) -> bool:
    """Whether `others` never fall as `steps` rise."""
    ordered = [other for _, other in sorted(zip(steps, others, strict=True))]
    return ordered == sorted(ordered)
