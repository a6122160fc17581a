"""A rater's work. It lies in `drafts/` until the image is marked done, and only then in `annotations/`."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from celljury.annotations import Outline, is_outline_file
from celljury.annotations.outlines import MARK
from celljury.core.errors import InputError, refuse
from celljury.core.files import subfolders
from celljury.core.limits import SLIDE_PX
from celljury.core.pixels import PixelSet
from celljury.images import describe
from celljury.study.folder import Study
from celljury.study.layout import REGIONS
from celljury.study.pairing import pair
from celljury.workflow.interactive.blind import code_of, image_of, marker_named, plain_name
from celljury.workflow.interactive.chosen import (
    DRAFTS,
    chosen_images,
    files_by_image,
    outlined_images,
    settle_choice,
)
from celljury.workflow.interactive.drawings import (
    Drawn,
    Edit,
    edited,
    is_own,
    read_cells,
    read_named,
    write_drawn,
)
from celljury.workflow.interactive.originals import keep_original

Status = Literal["new", "draft", "done"]

_WRITING = threading.Lock()


@dataclass(frozen=True)
class Task:
    """An image that is not `chosen` is listed so that regions can be drawn on it."""

    code: str
    status: Status
    chosen: bool


@dataclass(frozen=True)
class Work:
    status: Status
    cells: list[Drawn]
    regions: list[Drawn]


def rater_tasks(study: Study, marker: str, rater: str) -> list[Task]:
    """All images, in an order that says nothing of their groups."""
    drafts, finished = (files_by_image(study, folder) for folder in _folders(study, marker, rater))
    wanted = {*chosen_images(study), *outlined_images(study, marker_named(study, marker)), *drafts}
    tasks = [
        Task(
            code_of(name),
            "draft" if name in drafts else "done" if name in finished else "new",
            name in wanted,
        )
        for name in (ref.name for ref in study.images)
    ]
    return sorted(tasks, key=lambda task: (not task.chosen, task.code))


def rater_work(study: Study, marker: str, rater: str, code: str) -> Work:
    ref = image_of(study, code)
    with _WRITING:
        draft, finished = (_file(study, folder, ref.name) for folder in _folders(study, marker, rater))
        regions, path = _file(study, study.folder / REGIONS, ref.name), draft or finished
        return Work(
            "draft" if draft else "done" if finished else "new",
            read_cells(path, ref) if path else [],
            read_named(regions, ref) if regions else [],
        )


def edit_cells(study: Study, marker: str, rater: str, code: str, edits: list[Edit]) -> None:
    """A finished image that is edited becomes a draft again, and so leaves the consensus."""
    ref, (drafts, annotations) = image_of(study, code), _folders(study, marker, rater)
    with _WRITING:
        settle_choice(study)
        earlier = _file(study, drafts, ref.name) or _file(study, annotations, ref.name)
        drawn = edited(read_cells(earlier, ref) if earlier else [], edits)
        _replace(study, earlier, drafts / f"{ref.name}.geojson", drawn)


def mark_done(study: Study, marker: str, rater: str, code: str) -> None:
    """Without any outline, this says that the image has no cells."""
    ref, (drafts, annotations) = image_of(study, code), _folders(study, marker, rater)
    with _WRITING:
        settle_choice(study)
        draft, finished = _file(study, drafts, ref.name), _file(study, annotations, ref.name)
        if finished and not draft:
            return
        drawn, (rows, columns) = read_cells(draft, ref) if draft else [], describe(ref).size
        if rows * columns > SLIDE_PX and all(outline.name != MARK for outline in drawn):
            raise InputError(
                "This image",
                "It is a whole slide, and every cell that you left out would count as background.",
                "With the Part tool, mark where you outlined all cells.",
            )
        if finished:
            keep_original(study.folder, finished)
            finished.unlink()
        _replace(study, draft, annotations / f"{ref.name}.geojson", drawn)


def edit_regions(study: Study, code: str, edits: list[Edit]) -> None:
    """Regions belong to the image, whoever draws them."""
    ref, nothing = image_of(study, code), PixelSet.union([])
    for name in (outline.name for edit in edits for outline in edit.added):
        if not name.strip() or Outline(name, "annotation", None, nothing).is_mark:
            raise InputError("This region", f"It cannot be named '{name}'.", "Give it another name.")
    with _WRITING:
        earlier, path = (
            _file(study, study.folder / REGIONS, ref.name),
            study.folder / REGIONS / f"{ref.name}.geojson",
        )
        drawn = edited(read_named(earlier, ref) if earlier else [], edits)
        _replace(study, earlier, path, drawn)
        if not drawn:
            path.unlink()


def _folders(study: Study, marker: str, rater: str) -> tuple[Path, Path]:
    """Of a rater's drafts, and of their finished images. The name's letter case does not matter."""
    name, annotations = plain_name(rater, "Your name"), marker_named(study, marker).raters
    if any(path.is_file() and is_outline_file(path) for path in annotations.glob("*")):
        raise InputError(
            f"The outlines of {marker}",
            "Some lie outside any rater's folder.",
            f"Move them into a folder named after their rater, inside annotations/{marker}.",
        )
    drafts, finished = (
        next((path for path in subfolders(parent) if path.name.casefold() == name.casefold()), parent / name)
        for parent in (study.folder / DRAFTS / marker, annotations)
    )
    return drafts, finished


def _file(study: Study, folder: Path, image: str) -> Path | None:
    """An image's file, under any name that pairs. One of several would be hidden, and then doubled."""
    if not folder.is_dir():
        return None
    pairing = pair([ref.name for ref in study.images], folder)
    refuse(problem for problem in pairing.problems if f"'{image}'" in problem.cause)
    return pairing.files.get(image)


def _replace(study: Study, earlier: Path | None, path: Path, drawn: list[Drawn]) -> None:
    """The new file is complete before the earlier one goes, and another program's file is kept."""
    if earlier and not is_own(earlier):
        keep_original(study.folder, earlier)
    write_drawn(path, drawn)
    if earlier and not earlier.samefile(path):
        earlier.unlink()
