"""One display for a whole sweep: bars on a terminal, and plain lines in a log."""

import time
from datetime import timedelta
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn
from rich.table import Column

from inherited_learned.runs.launch.run import Run
from inherited_learned.runs.storage.folder import State

_MOST_BARS = 12
_LINES_A_RUN = 10


class Display:
    """The progress of some runs, read from their folders, under the names that are given."""

    def __init__(self, runs: list[Run], names: list[str], *, quiet: bool = False) -> None:
        self._runs, self._names, self._states = runs, names, dict[int, State]()
        self._bars: dict[int, TaskID] = {}
        # In a notebook too these are plain lines, and not a cell of HTML each.
        self._console = Console(stderr=True, markup=False, highlight=False, force_jupyter=False, quiet=quiet)
        self._progress = Progress(
            TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, overflow="ellipsis")),
            BarColumn(bar_width=20),
            TextColumn("{task.fields[detail]}", markup=False),
            console=self._console,
            disable=not self._console.is_terminal,
            transient=True,
            refresh_per_second=2,
        )
        self._total = self._progress.add_task("all runs", total=len(runs), detail="")
        self._next_look = 0.0
        self._began: float | None = None
        self._head_start: dict[int, float] = {}

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._progress.live.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.update(force=True)
        self._progress.live.stop()

    def update(self, *, force: bool = False) -> list[Run]:
        """Look at the folders, at most once a second. Returns the runs that have changed."""
        if not force and time.monotonic() < self._next_look:
            return []
        began, before = time.monotonic(), dict(self._states)
        for index, run in enumerate(self._runs):
            if before.get(index, State()).phase != "done":
                self._states[index] = run.folder.state()
        self._next_look = began + max(1.0, 50 * (time.monotonic() - began))  # a huge sweep is looked at less often
        changed = [index for index, state in self._states.items() if state != before.get(index, State())]
        overall = self._overall()
        for index in changed:
            old, new = before.get(index, State()), self._states[index]
            self._show_bar(index, new)
            stepped = int(new.progress * _LINES_A_RUN) != int(old.progress * _LINES_A_RUN)
            if not self._console.is_terminal and (stepped or new.phase != old.phase):
                doing = new.detail if new.phase == "running" else new.phase
                self._console.print(f"[{overall}] {self._names[index]}: {doing}", soft_wrap=True)
        return [self._runs[index] for index in changed]

    def _overall(self) -> str:
        """The estimate counts only work seen here: what a resumed run brings with it took no time.

        Its clock starts at the first sign of progress, since what comes before is mostly compilation.
        """
        ended = [index for index, state in self._states.items() if state.phase in ("done", "failed")]
        reached = {index: 1.0 if index in ended else state.progress for index, state in self._states.items()}
        for index, state in self._states.items():
            if state.phase == "running" and state.progress > 0:
                self._began = self._began or time.monotonic()
                self._head_start.setdefault(index, state.progress)
        gained = sum(self._states[index].progress - start for index, start in self._head_start.items())
        text, left = f"{len(ended)}/{len(self._runs)} ended", len(self._runs) - sum(reached.values())
        if self._began and gained > 0.02 and left > 0:
            text += f", about {timedelta(seconds=round((time.monotonic() - self._began) * left / gained))} left"
        self._progress.update(self._total, completed=sum(reached.values()), detail=text)
        return text

    def _show_bar(self, index: int, state: State) -> None:
        if state.phase == "running" and index not in self._bars and len(self._bars) < _MOST_BARS:
            self._bars[index] = self._progress.add_task(self._names[index], total=1, detail="")
        if index in self._bars:
            self._progress.update(self._bars[index], completed=state.progress, detail=state.detail)
            if state.phase != "running":
                self._progress.remove_task(self._bars.pop(index))
