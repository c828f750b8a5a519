"""Progress on standard error: bars in a terminal, plain lines in a log."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn
from rich.table import Column

SECONDS_BETWEEN_LINES = 15


class Display:
    def __init__(self, bars: Progress) -> None:
        self._bars = bars
        self._tasks: dict[str, TaskID] = {}
        self._last_line: dict[str, float] = {}

    def say(self, message: str) -> None:
        self._bars.console.print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def update(self, label: str, done: int, total: int, seconds_each: float | None, metrics: Mapping[str, Any]) -> None:
        left = (
            "compiling" if seconds_each is None else f"{timedelta(seconds=round((total - done) * seconds_each))} left"
        )
        note = "  ".join([left, *(f"{name} {value:.2f}" for name, value in metrics.items())])
        if self._bars.console.is_terminal:
            if label not in self._tasks:
                self._tasks[label] = self._bars.add_task(label, total=total, note=note)
            self._bars.update(self._tasks[label], completed=done, note=note)
        elif done == total or time.monotonic() - self._last_line.get(label, -1e9) > SECONDS_BETWEEN_LINES:
            if seconds_each is not None:  # so that the first estimate follows "compiling" at once
                self._last_line[label] = time.monotonic()
            self.say(f"{label}: generation {done}/{total}  {note}")

    def close(self, label: str) -> None:
        if label in self._tasks:
            self._bars.remove_task(self._tasks.pop(label))


@contextmanager
def display(is_alone: bool = True) -> Iterator[Display]:
    """Processes that share a terminal print lines, since their bars would overwrite each other."""
    console = Console(stderr=True, force_terminal=None if is_alone else False)
    # In a narrow terminal the note gives way, from its end.
    note = TextColumn("{task.fields[note]}", markup=False, table_column=Column(ratio=1, no_wrap=True))
    columns = (TextColumn("{task.description}", markup=False), BarColumn(10), MofNCompleteColumn(), note)
    bars = Progress(
        *columns, console=console, transient=True, expand=True, refresh_per_second=2, disable=not console.is_terminal
    )
    with bars:
        yield Display(bars)
