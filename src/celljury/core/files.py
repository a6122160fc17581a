"""Writing that leaves the old file or the new one, never half of one; and content hashes."""

from __future__ import annotations

import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import xxhash

PARTIAL_PREFIX = ".partial-"
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini"}


def is_clutter(path: Path) -> bool:
    """Whether this is something that an operating system or editor left behind, not the user's data."""
    return path.name.startswith((".", "~$")) or path.name.casefold() in _CLUTTER


def subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.is_dir() and not is_clutter(path))


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name; what is written there, file or folder, then replaces `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not `tempfile`: on Windows, what is made in its folders stays private to its maker when it is moved out.
    scratch = path.parent / f"{PARTIAL_PREFIX}{secrets.token_hex(4)}"
    scratch.mkdir()
    try:
        draft = scratch / path.name
        yield draft
        if path.is_dir() and draft.is_dir():
            path.replace(scratch / f"{path.name}.old")
        draft.replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def remove(path: Path) -> None:
    """Remove a file or folder if it is there. A result that cannot be removed must not pass for a new one."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def file_hash(path: Path) -> str:
    hasher = xxhash.xxh3_128()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            hasher.update(chunk)
    return hasher.hexdigest()


def value_hash(value: object) -> str:
    """A hash of anything that JSON can hold."""
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())
