"""Taking charge of an output folder, so that nothing of the user's is overwritten and no two runs collide."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from celljury.core.errors import InputError
from celljury.core.files import PARTIAL_PREFIX, is_clutter, remove, write_text
from celljury.study.ledger import RECORDS, Ledger, files_in

_ELSEWHERE = "Choose a new or empty folder for the output."


@contextmanager
def claim(out: Path, command: str, inputs: Iterable[Path | None] = ()) -> Iterator[Ledger]:
    """Hold `out` for one run of `command`. It must be new, empty, or written by the same command before."""
    _check(out, command, [path for path in inputs if path is not None])
    is_new = not out.exists()
    try:
        (out / RECORDS).mkdir(parents=True, exist_ok=True)
        lock = FileLock(out / RECORDS / "lock", blocking=False)
        lock.acquire()
    except Timeout:
        raise InputError(
            out, "Another run of celljury is writing here.", "Wait for it to finish, or stop it."
        ) from None
    except OSError as error:
        raise InputError(
            out, f"It cannot be written to ({error.strerror}).", "Choose another place."
        ) from None
    try:
        write_text(out / RECORDS / "command", command)
        for abandoned in list(out.rglob(f"{PARTIAL_PREFIX}*")):
            shutil.rmtree(abandoned, ignore_errors=True)
        ledger = Ledger(out)
        try:
            yield ledger
        finally:
            with suppress(OSError):  # the hashes only save time, and the disk may be full
                ledger.save()
    except InputError:
        if is_new and not files_in(out):
            lock.release()
            shutil.rmtree(out)
        raise
    finally:
        lock.release()


def keep_only(folder: Path, wanted: Iterable[Path]) -> None:
    """Remove what an earlier run left in a folder of results, other than the wanted files and folders."""
    kept = set(wanted)
    on_the_way = {above for parent in {path.parent for path in kept} for above in (parent, *parent.parents)}

    def clear(directory: Path) -> None:
        for path in directory.iterdir():
            if path in on_the_way:
                clear(path)
            elif path not in kept and not is_clutter(path):
                remove(path)

    if folder.is_dir():
        clear(folder)


def _check(out: Path, command: str, inputs: list[Path]) -> None:
    target = out.resolve()
    for source in inputs:
        if source.resolve().is_relative_to(target):
            raise InputError(out, f"The output folder would hold the input {source}.", _ELSEWHERE)
        if target.is_relative_to(source.resolve()):
            raise InputError(
                out, f"It lies inside the input {source}, where results would be taken for input.", _ELSEWHERE
            )
    if not out.exists():
        return
    if not out.is_dir():
        raise InputError(out, "This is a file, and the output is a folder.", _ELSEWHERE)
    marker = out / RECORDS / "command"
    owner = marker.read_text(encoding="utf-8") if marker.is_file() else None
    if owner != command and not all(map(is_clutter, out.iterdir())):
        cause = (
            f"It holds the results of `celljury {owner}`."
            if owner
            else "It holds files that celljury did not make."
        )
        raise InputError(out, cause, _ELSEWHERE)
