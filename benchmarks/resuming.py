"""Work through a benchmark's numbered cases, so that a stopped run can go on."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any


def outcomes_of(case: Callable[[int], Any], count: int, keep: Path | None) -> list[Any]:
    """`case(index)` for each index, as plain data. `keep` is a file with one a line, which is read first."""
    stored = keep.read_text().splitlines() if keep and keep.exists() else []
    lines = stored[:count]
    for index in range(len(lines), count):
        lines.append(json.dumps(case(index)))
        if keep:
            with keep.open("a") as file:
                print(lines[-1], file=file)
    return [json.loads(line) for line in lines]
