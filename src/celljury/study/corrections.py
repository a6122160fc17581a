"""What reviewers decided: a log that only grows. Cells are named by where they lie, never by a model's label."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal
from uuid import uuid4

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from celljury.core.errors import InputError
from celljury.core.files import write_bytes
from celljury.study.layout import CORRECTIONS

LOG_FILE = "log.jsonl"

Polygons = list[list[list[tuple[FiniteFloat, FiniteFloat]]]]
"""One outline, as the coordinates of a GeoJSON multi-polygon in pixels."""


class Correction(BaseModel):
    """One line of the log. An exclusion holds for all markers of the image."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str = Field(default_factory=lambda: uuid4().hex[:12])
    date: str = Field(default_factory=lambda: datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC"))
    reviewer: str
    image: str
    marker: str
    action: Literal["accept", "correct", "exclude", "undo"]
    removed: list[Polygons] = []
    added: list[Polygons] = []
    reason: str = ""
    undoes: str = ""


def read_log(study: Path) -> list[Correction]:
    path, log = study / CORRECTIONS / LOG_FILE, []
    for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else (), 1):
        try:
            log += [Correction.model_validate_json(line)] if line.strip() else []
        except ValidationError:
            raise InputError(
                path, f"Line {number} is damaged.", "Restore the file from a backup, or delete that line."
            ) from None
    return log


def append(study: Path, correction: Correction) -> None:
    """Several reviewers may append at once, and a crash never leaves half a line."""
    path = study / CORRECTIONS / LOG_FILE
    path.parent.mkdir(exist_ok=True)
    with FileLock(path.with_name(".lock")):
        lines = path.read_bytes().splitlines() if path.exists() else []
        line = correction.model_dump_json(exclude_defaults=True).encode()
        write_bytes(path, b"\n".join([*lines, line, b""]))


def in_force(log: Sequence[Correction]) -> list[Correction]:
    """The decisions that were not undone, in their order."""
    undone = {entry.undoes for entry in log}
    return [entry for entry in log if entry.action != "undo" and entry.id not in undone]


def by_image(corrections: Sequence[Correction]) -> defaultdict[str, list[Correction]]:
    found = defaultdict(list)
    for entry in corrections:
        found[entry.image].append(entry)
    return found


def exclusions(corrections: Sequence[Correction]) -> dict[str, str]:
    """The reason for each excluded image."""
    return {entry.image: entry.reason for entry in corrections if entry.action == "exclude"}
