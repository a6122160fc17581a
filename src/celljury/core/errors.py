"""Errors that the user can mend. Any other exception is a fault of celljury."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike


@dataclass(frozen=True)
class Problem:
    """Something wrong with an input: where it is, its cause, and the next step."""

    source: str
    cause: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.source}: {self.cause} {self.remedy}"


class InputError(Exception):
    """Bad input. `cause` and `remedy` are whole sentences; `problems` lists all that were found."""

    def __init__(self, source: str | PathLike[str], cause: str, remedy: str, *more: Problem) -> None:
        super().__init__(str(source), cause, remedy, *more)
        self.problems = (Problem(str(source), cause, remedy), *more)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def problem_of(error: OSError) -> Problem:
    """When a finished draft cannot replace a file, as one that Excel has open, that file is named."""
    close = " If another program has it open, close it there." if isinstance(error, PermissionError) else ""
    return Problem(
        str(error.filename2 or error.filename or "A file"),
        f"It cannot be read or written ({error.strerror or error}).{close}",
        "Mend that and try again; finished work is kept.",
    )


def refuse(problems: Iterable[Problem]) -> None:
    """Raise one `InputError` for all of `problems`, if there are any."""
    found = list(dict.fromkeys(problems))
    if found:
        raise InputError(found[0].source, found[0].cause, found[0].remedy, *found[1:])


@contextmanager
def collecting(problems: list[Problem]) -> Iterator[None]:
    """Add the block's input errors to `problems` instead of raising them."""
    try:
        yield
    except InputError as error:
        problems.extend(error.problems)
