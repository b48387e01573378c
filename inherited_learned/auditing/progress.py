"""A bar on a terminal or in a notebook, and a few plain lines in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

Tick = Callable[[str], None]  # called as each piece of work begins
SECONDS_A_LINE = 15.0


@contextmanager
def progress(total: int, *, shown: bool) -> Iterator[Tick]:
    """Gives a function to call as each of `total` pieces of work begins."""
    if not shown:
        yield lambda doing: None
        return
    console, done, last = Console(stderr=True, markup=False, highlight=False, emoji=False), count(), time.monotonic()

    def line(doing: str) -> None:
        nonlocal last
        position = next(done)
        if time.monotonic() - last >= SECONDS_A_LINE:
            console.print(f"[audit {position}/{total}] {doing}", soft_wrap=True)
            last = time.monotonic()

    if not (console.is_terminal or console.is_jupyter):
        yield line
        return
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress("audit", *columns, console=console, transient=True, refresh_per_second=2) as bar:
        task = bar.add_task("", total=total)
        yield lambda doing: bar.update(task, completed=next(done), description=doing)
