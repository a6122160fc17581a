"""The sample sheet as a grid of text, with all of the user's columns and rows."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from celljury.core.csv import write_csv
from celljury.core.errors import InputError
from celljury.core.files import atomic, file_hash
from celljury.stats.names import tidy
from celljury.study.folder import Study
from celljury.study.sheet import find_sheet
from celljury.study.tables import read_table, standard_columns
from celljury.workflow.interactive.originals import keep_original

_SHEET_FILE = "samples.csv"
_COLUMNS = ("image", "animal", "condition", "batch", "exclude")


@dataclass(frozen=True)
class Row:
    """`number` is the row's in the file, and None for an image that has no row yet."""

    number: int | None
    image: str | None
    cells: list[str]


@dataclass(frozen=True)
class Grid:
    """`columns` are the user's headings, and `meanings` what celljury takes each for."""

    columns: list[str]
    meanings: list[str]
    rows: list[Row]
    revision: str


@dataclass(frozen=True)
class Saved:
    """`kept` is where the user's own file now lies, if it had to be replaced."""

    revision: str
    kept: str | None


def revision_of(path: Path | None) -> str:
    return file_hash(path) if path and path.exists() else ""


def require_unchanged(path: Path | None, revision: str, what: str) -> None:
    if revision_of(path) != revision:
        raise InputError(what, "It was changed elsewhere meanwhile.", "Reload the page, and edit it again.")


def read_grid(study: Study) -> Grid:
    path = find_sheet(study.folder)
    table = _as_text(path) if path else pd.DataFrame(columns=list(_COLUMNS))
    meanings = list(standard_columns(table, path or study.folder).columns)
    missing = [column for column in _COLUMNS if column not in meanings]
    table, meanings = table.assign(**dict.fromkeys(missing, "")), meanings + missing
    names = [*(ref.name for ref in study.images), *study.unreadable]
    matched = dict.fromkeys(study.sheet.table["image"] if study.sheet else ())
    written = [
        next((name for name in (text, text.rpartition(".")[0]) if name in matched), None)
        for text in table.iloc[:, meanings.index("image")]
    ]
    images = list(matched) if len(matched) == len(table) else written
    rows = list(map(Row, table.index.tolist(), images, table.to_numpy().tolist()))
    rows += [
        Row(None, name, [name if meaning == "image" else "" for meaning in meanings])
        for name in names
        if name not in matched
    ]
    return Grid(list(table.columns), meanings, rows, revision_of(path))


def save_grid(folder: Path, columns: list[str], rows: list[list[str]], revision: str) -> Saved:
    """Write `samples.csv`. A sheet that held more than this grid can, such as a title, formulas or other
    worksheets, is kept."""
    path, kept = find_sheet(folder), None
    require_unchanged(path, revision, "The sample sheet")
    headings = [tidy(column) for column in columns]
    if (
        not all(headings)
        or len(set(headings)) < len(headings)
        or any(len(row) != len(columns) for row in rows)
    ):
        raise InputError(
            "The sample sheet", "Its columns need headings that differ.", "Rename the new column."
        )
    table = pd.DataFrame(rows, columns=headings)
    standard_columns(table, folder / _SHEET_FILE)
    with atomic(folder / _SHEET_FILE) as draft:
        if path:
            write_csv(draft, _as_text(path))
            kept = None if draft.read_bytes() == path.read_bytes() else keep_original(folder, path)
        write_csv(draft, table)
    if path and not path.samefile(folder / _SHEET_FILE):
        path.unlink()
    return Saved(revision_of(folder / _SHEET_FILE), kept.relative_to(folder).as_posix() if kept else None)


def _as_text(path: Path) -> pd.DataFrame:
    return read_table(path).map(lambda value: value if isinstance(value, str) else tidy(value))
