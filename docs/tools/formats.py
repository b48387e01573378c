"""How generated numbers and tables are written."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).parents[2]
STORED = ROOT / "docs" / "stored"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def number(value: float, form: str = ".2f") -> str:
    return format(value, form).replace("-", "−")


def with_interval(value: float, low: float, high: float, form: str = "+.2f") -> str:
    return f"{number(value, form)} [{number(low, form)}, {number(high, form)}]"


def tally(verdicts: Iterable[str]) -> str:
    return ", ".join(f"{count} `{verdict}`" for verdict, count in Counter(verdicts).most_common())
