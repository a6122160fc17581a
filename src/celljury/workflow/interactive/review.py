"""Reviewing what the model found, blind to file names and groups."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
from safetensors import SafetensorError

from celljury.core.errors import InputError
from celljury.core.pixels import PixelSet
from celljury.images import find_images
from celljury.inference.quality import assess
from celljury.measure.cells import Measured
from celljury.models.store import CARD_FILE, load_model
from celljury.stats.names import is_bare_mark, tidy
from celljury.study.corrections import Correction, Polygons, append, by_image, exclusions, in_force, read_log
from celljury.study.folder import Study
from celljury.workflow.corrected import changes, edits_of
from celljury.workflow.counted import Counted, load_counted
from celljury.workflow.interactive.blind import code_of, image_of, marker_named, plain_name
from celljury.workflow.interactive.pixels import Source, tile
from celljury.workflow.jobs import Outputs
from celljury.workflow.shapes import polygons_of

Status = Literal["open", "accepted", "excluded"]

DOUBTFUL_BELOW = 0.7
_CELLS_SHOWN, _STOPS = 5000, 200
_MAX_CELL_PX = 4096
_FEW_CELLS = 5
"""So many certain cells are added to each image, lest one doubtful cell put an empty image first."""


@dataclass(frozen=True)
class Entry:
    """`doubt` is about the share of the image's cells that the raters would not confirm."""

    code: str
    status: Status
    doubt: float
    flag: str


@dataclass(frozen=True)
class Cell:
    """A reviewer's cell has no confidence."""

    polygons: Polygons
    confidence: float | None


@dataclass(frozen=True)
class Case:
    """Of a slide, `cells` has only the nearest. `stops` are the x and y of doubtful cells, the worst first."""

    status: Status
    count: int
    model_count: int
    cells: list[Cell]
    removed: list[Cell]
    stops: list[tuple[float, float]]
    log: list[dict[str, str | int]]
    correctable: bool
    doubtful_below: float = DOUBTFUL_BELOW


def review_queue(study: Study, marker: str) -> list[Entry]:
    """Unusual images, and then the most doubtful first. It is empty until a run has found cells."""
    own, corrections = marker_named(study, marker), by_image(in_force(read_log(study.folder)))
    if own.settings.kind != "cells" or not (own.results / "model" / CARD_FILE).is_file():
        return []
    typical, entries = load_model(own.results / "model").card.typical, []
    for name in study.samples.query("exclude == ''").index:
        if (record := Outputs(own.results).record(name)).is_file():
            doubt, features = _doubt(record, record.stat().st_mtime_ns)
            entries.append(
                Entry(
                    code_of(name),
                    _status(corrections[name], name, marker),
                    doubt,
                    assess(features, typical).flag,
                )
            )
    return sorted(entries, key=lambda entry: (not entry.flag, -entry.doubt, entry.code))


def review_case(study: Study, marker: str, code: str, near: tuple[float, float] = (0, 0)) -> Case:
    name, found = image_of(study, code).name, _found(study, marker, code)
    corrections, flat = in_force(read_log(study.folder)), len(found.cells.shape) == 2
    change = changes(found.cells, edits_of(corrections, name, marker) if flat else [])
    x, y, confidence = (found.table[column] for column in ("x_px", "y_px", "confidence"))
    nearest = np.argsort(np.hypot(x - near[0], y - near[1]))[:_CELLS_SHOWN]
    cells = list(map(Cell, _outlines(found, nearest), confidence[nearest].tolist()))
    added = polygons_of([PixelSet.from_indices(index, found.cells.shape[-1]) for index in change.added])
    doubtful = np.flatnonzero(change.kept & (confidence < DOUBTFUL_BELOW))
    stops = doubtful[np.argsort(confidence[doubtful], kind="stable")][:_STOPS]
    return Case(
        status=_status(corrections, name, marker),
        count=int(change.kept.sum()) + len(added),
        model_count=len(found.cells),
        cells=[cell for cell, kept in zip(cells, change.kept[nearest], strict=True) if kept]
        + [Cell(polygons, None) for polygons in added],
        removed=[cell for cell, kept in zip(cells, change.kept[nearest], strict=True) if not kept],
        stops=list(zip(x[stops].tolist(), y[stops].tolist(), strict=True)),
        log=[
            entry.model_dump(include={"id", "reviewer", "action", "reason"})
            | {"added": len(entry.added), "removed": len(entry.removed)}
            for entry in _concerning(corrections, name, marker)
        ],
        correctable=flat,
    )


def disagreement_tile(study: Study, marker: str, code: str, level: int, row: int, column: int) -> np.ndarray:
    path = Outputs(marker_named(study, marker).results).disagreement(image_of(study, code).name)
    return tile(Source.of(find_images(path).images[0], None), level, row, column)


def correct(
    study: Study, marker: str, reviewer: str, code: str, added: list[Polygons], removed: list[Polygons]
) -> None:
    if any(
        np.ptp(ring, axis=0).max() > _MAX_CELL_PX
        for cell in added + removed
        for part in cell
        for ring in part
        if ring
    ):
        raise InputError("This outline", "It is too large for a cell.", "Zoom in, and draw around one cell.")
    entry = _entry(study, marker, reviewer, code, action="correct", added=added, removed=removed)
    cells, earlier = (
        _found(study, marker, code).cells,
        edits_of(in_force(read_log(study.folder)), entry.image, marker),
    )
    before, after = changes(cells, earlier), changes(cells, [*earlier, entry])
    if np.array_equal(before.kept, after.kept) and list(map(list, before.added)) == list(
        map(list, after.added)
    ):
        raise InputError("This outline", "It changes no cell.", "To redraw a cell, delete it first.")
    append(study.folder, entry)


def accept(study: Study, marker: str, reviewer: str, code: str) -> None:
    append(study.folder, _entry(study, marker, reviewer, code, action="accept"))


def exclude(study: Study, marker: str, reviewer: str, code: str, reason: str) -> None:
    if not tidy(reason) or is_bare_mark(tidy(reason)):
        raise InputError("This exclusion", "It has no reason.", "Write why, such as 'tissue folded'.")
    append(study.folder, _entry(study, marker, reviewer, code, action="exclude", reason=tidy(reason)))


def undo(study: Study, marker: str, reviewer: str, code: str, undoes: str) -> None:
    append(study.folder, _entry(study, marker, reviewer, code, action="undo", undoes=undoes))


def _entry(study: Study, marker: str, reviewer: str, code: str, **decision: object) -> Correction:
    who = {"reviewer": plain_name(reviewer, "Your name"), "marker": marker_named(study, marker).name}
    return Correction.model_validate(who | {"image": image_of(study, code).name} | decision)


def _concerning(corrections: Sequence[Correction], image: str, marker: str) -> list[Correction]:
    return [c for c in corrections if c.image == image and (c.marker == marker or c.action == "exclude")]


def _status(corrections: Sequence[Correction], image: str, marker: str) -> Status:
    own = _concerning(corrections, image, marker)
    return "excluded" if exclusions(own) else "accepted" if own and own[-1].action == "accept" else "open"


def _found(study: Study, marker: str, code: str) -> Measured:
    record = Outputs(marker_named(study, marker).results).record(image_of(study, code).name)
    if not record.is_file():
        raise InputError("This image", "Its cells have not been found yet.", "Run the study first.")
    return _load(record, record.stat().st_mtime_ns)


def _read(record: Path) -> Counted:
    try:
        return load_counted(record, variants=False)
    except SafetensorError:
        raise InputError(
            "The last run",
            "Its cells are damaged, or from another version of celljury.",
            "Run the study again; if that does not help, delete its folder results first.",
        ) from None


@lru_cache(2)
def _load(record: Path, changed_ns: int) -> Measured:
    return _read(record).found


@lru_cache(4096)
def _doubt(record: Path, changed_ns: int) -> tuple[float, dict[str, float]]:
    counted = _read(record)
    confidence = counted.found.table["confidence"]
    return float((1 - confidence).sum() / (len(confidence) + _FEW_CELLS)), counted.features


def _outlines(found: Measured, wanted: np.ndarray) -> list[Polygons]:
    """Of the wanted cells, seen from above."""
    numbers = np.full(len(found.cells), -1)
    numbers[wanted] = np.arange(len(wanted))
    cells = found.cells.renumbered(numbers)
    rows, columns = cells.shape[-2:]
    by_cell = np.split(
        cells.index[np.argsort(cells.cell, kind="stable")] % (rows * columns), np.cumsum(cells.sizes_px)
    )
    return polygons_of([PixelSet.from_indices(np.unique(index), columns) for index in by_cell[: len(wanted)]])
