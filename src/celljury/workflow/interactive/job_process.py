"""The process that runs a study for the app. It tells of its progress in a file, one event to a line."""

from __future__ import annotations

import json
import os
import sys
import threading
import time
import traceback
from concurrent.futures import CancelledError
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from celljury.core.errors import InputError, Problem, problem_of
from celljury.core.progress import curve_point

JOB = ".job"
LOCK, EVENTS, CANCEL, LOG = "lock", "events.jsonl", "cancel", "log.txt"
_REPORT_EVERY_S = 0.5
_LOCK_WAIT_S = 5


def main(folder: Path, unvalidated: bool) -> None:
    """The lock is held for as long as the job lives. An empty line tells the starter that it is held."""
    with FileLock(folder / JOB / LOCK, timeout=_LOCK_WAIT_S), (folder / JOB / EVENTS).open("ab", 0) as events:
        os.write(1, b"\n")
        os.dup2(2, 1)
        lock, reported_s = threading.Lock(), dict[str, float]()

        def tell(**event: object) -> None:
            with lock:
                events.write(json.dumps(event).encode() + b"\n")

        def progress(task: str, done: int, total: int) -> None:
            now_s = time.monotonic()
            if done == total or curve_point(task) or now_s - reported_s.get(task, -1) > _REPORT_EVERY_S:
                reported_s[task] = now_s
                tell(task=task, done=done, total=total, time_s=now_s)
            if (folder / JOB / CANCEL).exists():
                raise CancelledError

        try:
            from celljury.workflow.run import run_study

            result = run_study(folder, unvalidated=unvalidated, progress=progress)
            tell(state="finished", problems=list(map(asdict, result.problems)), withheld=result.withheld)
        except CancelledError:
            tell(state="cancelled")
        except Exception as error:
            traceback.print_exc()
            tell(state="failed", problems=list(map(asdict, problems_of(error, f"{JOB}/{LOG} in the study"))))


def problems_of(error: Exception, log: str) -> tuple[Problem, ...]:
    """Any failure in plain words. `log` says where the traceback of a fault can be found."""
    if isinstance(error, InputError):
        return error.problems
    if isinstance(error, OSError):
        return (problem_of(error),)
    return (
        Problem("celljury", f"It met a fault ({type(error).__name__}).", f"Please report it with {log}."),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2] == "True")
