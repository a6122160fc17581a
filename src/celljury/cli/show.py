"""Printing results, problems and progress. Users' text is never taken for markup."""

from __future__ import annotations

import math
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from celljury.core.progress import Progress, curve_point

DONE, BAD_INPUT, UNSOUND = 0, 2, 3
_LOG_EVERY_S = 15
_MAX_PROBLEMS = 200


def say(*lines: object) -> None:
    sys.stdout.writelines(f"{line}\n" for line in lines if line != "")


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def complain(problems: Iterable[object]) -> None:
    found = list(problems)
    sys.stderr.writelines(f"{problem}\n" for problem in found[:_MAX_PROBLEMS])
    if len(found) > _MAX_PROBLEMS:
        sys.stderr.write(f"... and {len(found) - _MAX_PROBLEMS} more.\n")


def table(rows: Sequence[Mapping[str, Any]], limit: int = 40) -> None:
    """Aligned columns, with undefined values as a dash."""

    def text(value: Any) -> str:
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return "-"
        return f"{value:.3f}" if isinstance(value, float) else str(value)

    lines = (
        [list(rows[0]), *([text(value) for value in row.values()] for row in rows[:limit])] if rows else []
    )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    say(*("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))
    if len(rows) > limit:
        say(f"... and {len(rows) - limit} more.")


@contextmanager
def progress_display() -> Iterator[Progress]:
    """Bars with the time left on a terminal; elsewhere a line now and then."""
    with _bars() if sys.stderr.isatty() else _log() as show:
        lock = threading.Lock()

        def progress(task: str, done: int, total: int) -> None:
            if curve_point(task) is None:
                with lock:
                    show(task, done, total)

        yield progress


@contextmanager
def _bars() -> Iterator[Progress]:
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
    )
    tasks: dict[str, bars.TaskID] = {}
    with bars.Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as display:

        def show(task: str, done: int, total: int) -> None:
            if task not in tasks:
                tasks[task] = display.add_task(task, total=total)
            display.update(tasks[task], completed=done, total=total)

        yield show


@contextmanager
def _log() -> Iterator[Progress]:
    started: dict[str, tuple[float, int]] = {}
    shown: dict[str, float] = {}

    def show(task: str, done: int, total: int) -> None:
        now = time.monotonic()
        if task not in started:
            started[task], shown[task] = (now, done), now
            sys.stderr.write(f"{task} ...\n")
        elif now - shown[task] > _LOG_EVERY_S and done > started[task][1]:
            left = round((now - started[task][0]) * (total - done) / (done - started[task][1]))
            shown[task] = now
            sys.stderr.write(f"{task}: {done / total:.0%}, {left // 60} min {left % 60} s left\n")

    yield show
