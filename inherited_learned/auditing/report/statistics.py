"""An audit's statistics in words, in rows, in metrics, and as the page shows them."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from inherited_learned.auditing.baselines.altered import MATCHED
from inherited_learned.auditing.contrast import Contrast
from inherited_learned.auditing.report.records import ShuffleTest, StatisticResult
from inherited_learned.auditing.report.text import baseline_words, counted, listed, verdict_of

Results = Mapping[str, StatisticResult]  # by name
_RELATIONS = {"higher": "higher than", "lower": "lower than", "same": "the same as"}
_SIDES = {"higher": "above", "lower": "below", "within": "within"}


def figure(value: float, *, signed: bool = False) -> str:
    """To three significant digits, since a statistic may have any scale. NaN is a dash."""
    if math.isnan(value):
        return "–"
    form = ",.0f" if 1000 <= abs(value) < 1e7 else ".3g"
    return f"{value + 0.0:{'+' if signed and value else ''}{form}}".replace("-", "−")


def difference_of(contrast: Contrast) -> str:
    """Such as `+0.31 [+0.28, +0.34]`."""
    value, low, high = (figure(each, signed=True) for each in (contrast.difference, *contrast.interval))
    return value if math.isnan(contrast.low) else f"{value} [{low}, {high}]"


def statistic_sentence(result: StatisticResult) -> str:
    """The verdict, with the values behind it."""
    name, baseline = f"'{result.name}'", "its own start" if result.starts else "the untrained twins"
    values = (
        f"It is {figure(result.trained)} against {figure(result.untrained)}, a difference of {difference_of(result)}; "
        f"the smallest that matters is {figure(result.smallest_effect)}."
    )
    if result.verdict in _RELATIONS:
        return f"In the trained network, {name} is {_RELATIONS[result.verdict]} in {baseline}{_size(result)}. {values}"
    declined = f"There is no verdict on {name}: {result.reason}."
    return declined if math.isnan(result.difference) else f"{declined} {values}"


def statistic_remarks(result: StatisticResult) -> list[str]:
    """What the twins say beside a start, what the shuffle says, and what qualifies the verdict."""
    remarks = [f"This is provisional. {result.provisional}"] if result.provisional else []
    remarks += filter(None, [ceiling_words(result), *result.notes])
    twins = result.against_twins
    if twins and not math.isnan(twins.difference):
        remarks.append(
            f"Against {counted(len(result.twins), 'twin')} at {figure(twins.untrained)}, the verdict would be "
            f"{twins.verdict}: {difference_of(twins)}."
        )
    elif twins and twins.reason != result.reason:
        remarks.append(f"There is no comparison with the twins: {twins.reason}.")
    for name, each in result.against.items():
        found = f" at {figure(each.untrained)}, the difference is {difference_of(each)}"
        shown = "" if math.isnan(each.difference) else found
        remarks.append(f"Against {baseline_words(name, each)}{shown}: {verdict_of(each)}.")
    if test := result.shuffle:
        remark = f"The trained value is {_SIDES[test.verdict]} the range of its shuffles, {_range(test)}."
        if result.untrained_shuffle and test.verdict == result.untrained_shuffle.verdict != "within":
            remark += " An untrained network passes that test too, so a shuffle does not show that it was learned."
        remarks.append(remark)
    return remarks


def ceiling_words(result: StatisticResult) -> str:
    """What a perfect model would reach; or nothing, if the recordings do not say."""
    if not result.ceiling:
        return ""
    return f"The noise ceiling is {' to '.join(dict.fromkeys(map(figure, result.ceiling)))}."


def statistic_lines(results: Results, wrapped: Callable[[str, str], list[str]], kind: str = "statistic") -> list[str]:
    """For a terminal. `wrapped(text, indent)` breaks a paragraph into printable lines."""
    lines = []
    if results:
        lines += ["", f"The {kind}s' intervals are {100 * next(iter(results.values())).level:.3g}%."]
    for result in results.values():
        lines += ["", *wrapped(f"{kind.capitalize()} {result.name}: {result.verdict}", "")]
        lines += wrapped(statistic_sentence(result), "  ")
        lines += [line for remark in statistic_remarks(result) for line in wrapped(remark, "  - ")]
    return lines


def statistic_methods(results: Results, unit: str) -> str:
    """Some sentences for a manuscript, or nothing if no statistic could be computed."""
    if not (names := [repr(name) for name, result in results.items() if not math.isnan(result.difference)]):
        return ""
    first = next(iter(results.values()))
    baseline = "the network's own step-0 weights" if first.starts else counted(len(first.twins), "untrained twin")
    spread = "" if first.starts else ", the variance between twins"
    words = [
        f"We computed {listed(names)} for the trained network and for {baseline}. Each difference has a "
        f"{100 * first.level:.3g}% t interval from the sampling variance{spread} and any between trained seeds."
    ]
    if plain := [repr(name) for name, each in results.items() if repr(name) in names and not each.method]:
        which = "The" if plain == names else f"For {listed(plain)}, the"
        words.append(
            f"{which} sampling variance was estimated from random splits of the {unit}s into disjoint halves, and the "
            "interval was extended to hold the difference extrapolated from those halves to unlimited data."
        )
    return " ".join([*words, *(each.method for each in results.values() if each.method)])


def measure_methods(results: Results) -> str:
    """The same, of a user's own measures."""
    if not results:
        return ""
    first = next(iter(results.values()))
    spread = "" if first.starts else " and the variance between twins"
    return (
        f"We took our own measure {listed([repr(name) for name in results])} of each network. The difference from the "
        f"untrained level has a {100 * first.level:.3g}% t interval, from the measure's sampling variance{spread}."
    )


def statistic_rows(results: Results, section: str = "statistic") -> Iterator[tuple[Any, ...]]:
    """With a report's columns: label, verdict, provisional, section, name, value, low, high."""
    for result in results.values():
        numbers: list[tuple[Any, ...]] = [("trained", result.trained, math.nan, math.nan)]
        numbers += [("twins", *_mean_and_range(result.twins))]
        if result.starts:
            numbers.append(("start", *_mean_and_range(result.starts)))
        numbers.append(("difference", result.difference, *result.interval))
        if result.ceiling:
            numbers.append(("ceiling", float(np.mean(result.ceiling)), *result.ceiling))
        if twins := result.against_twins:
            numbers.append(("difference_against_twins", twins.difference, *twins.interval))
        for name, each in result.against.items():
            numbers += [(f"level_of_{name}", each.untrained, math.nan, math.nan)]
            numbers += [(f"against_{name}", each.difference, *each.interval)]
        for name, test in (("shuffle", result.shuffle), ("untrained_shuffle", result.untrained_shuffle)):
            numbers += [(name, test.mean, test.low, test.high)] if test else []
        numbers += [(f"twin_{index}", value, math.nan, math.nan) for index, value in enumerate(result.twins)]
        for number in numbers:
            yield result.name, result.verdict, bool(result.provisional), section, *number


def statistic_metrics(results: Results, prefix: str = "statistic") -> dict[str, float]:
    """`statistic/NAME/trained`, `/twins`, `/start`, `/difference` and the rest. NAME is the key in `results`."""
    flat: dict[str, float] = {}
    for key, result in results.items():
        values = {"untrained": result.untrained, "smallest_effect": result.smallest_effect}
        for *_, name, value, low, high in statistic_rows({key: result}):
            if not name.startswith("twin_"):
                values |= {name: value, f"{name}_low": low, f"{name}_high": high}
        flat |= {f"{prefix}/{key}/{name}": value for name, value in values.items() if math.isfinite(value)}
    return flat


def statistic_content(results: Results) -> dict[str, dict[str, Any]]:
    """For JSON: each record with its words."""
    return {
        name: {"sentence": statistic_sentence(result), "remarks": statistic_remarks(result), **asdict(result)}
        for name, result in results.items()
    }


def _size(result: StatisticResult) -> str:
    """Where training has the credit for a change, whether the size of the weights would explain it."""
    matched = result.against.get(MATCHED)
    if matched is None or result.verdict == "same":
        return ""
    if matched.verdict == result.verdict:
        return ", and than in an untrained network with weights of the trained size"
    verb = "may go as far" if matched.verdict == "inconclusive" else "goes as far"
    return f", but an untrained network with weights of the trained size {verb}"


def _range(test: ShuffleTest) -> str:
    return f"{figure(test.low)} to {figure(test.high)}" if test.high > test.low else f"all {figure(test.low)}"


def _mean_and_range(values: tuple[float, ...]) -> tuple[float, float, float]:
    ends = (float(np.min(values)), float(np.max(values))) if len(values) > 1 else (math.nan, math.nan)
    return float(np.mean(values)), *ends
