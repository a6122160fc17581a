"""Keeping a file of many scenes open from one scene to the next.

Opening such a file reads the headers of all its scenes, so opening it for each would cost their number squared.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from celljury.core.parallel import cores
from celljury.images.formats import open_scenes
from celljury.images.scene import Scene


class _Opened(NamedTuple):
    path: Path
    scenes: list[Scene]
    handles: ExitStack


_LOCK = threading.Lock()
_idle: list[_Opened] = []
_keepers = 0


@contextmanager
def keeping_open() -> Iterator[None]:
    """For a job on many images, in any threads. Its end closes the files, which Windows keeps locked till then."""
    global _keepers
    with _LOCK:
        _keepers += 1
    try:
        yield
    finally:
        with _LOCK:
            _keepers -= 1
            _close_beyond(0)


def borrow_scenes(path: Path, stack: ExitStack) -> list[Scene]:
    """The images in a file, which nobody else reads through these handles until `stack` closes."""
    with _LOCK:
        opened = next((_idle.pop(n) for n, own in enumerate(_idle) if own.path == path), None)
    if opened is None:
        with ExitStack() as handles:
            opened = _Opened(path, open_scenes(path, handles), handles.pop_all())
    stack.callback(_give_back, opened)
    return opened.scenes


def _give_back(opened: _Opened) -> None:
    with _LOCK:
        if _keepers and len(opened.scenes) > 1:
            _idle.append(opened)
            _close_beyond(2 * cores())
        else:
            opened.handles.close()


def _close_beyond(most: int) -> None:
    while len(_idle) > most:
        _idle.pop(0).handles.close()
