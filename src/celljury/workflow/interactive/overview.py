"""A study as it stands: its images, sheet and settings, with each of `check`'s findings at its place."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from celljury.core.errors import Problem, collecting
from celljury.images import ImageInfo, keeping_open
from celljury.models.library import library
from celljury.study.folder import Study, open_study
from celljury.study.layout import IMAGES
from celljury.study.settings import SETTINGS_FILE, read_settings
from celljury.workflow.check import examine
from celljury.workflow.interactive.chosen import chosen_images, draft_notes, outlined_images
from celljury.workflow.interactive.settings import settings_text
from celljury.workflow.interactive.sheet import Grid, read_grid, revision_of

_ROWS = re.compile(r"\brows? (\d+(?:(?:, | and )\d+(?! more))*)", re.I)


@dataclass(frozen=True)
class Finding:
    """`rows` are the sheet's that it concerns, by their numbers in the file."""

    problem: Problem
    place: Literal["settings", "sheet", "images", "outlines"]
    rows: list[int]
    image: str | None


@dataclass(frozen=True)
class ImageFacts:
    width_px: int
    height_px: int
    planes: int
    pixel_size_um: float | None
    channels: tuple[str, ...]
    chosen: bool
    outlined_by: int


@dataclass(frozen=True)
class Overview:
    """The settings are None if they cannot be read, and so is the grid."""

    settings_text: str
    settings_revision: str
    settings: dict[str, Any] | None
    models: list[str]
    findings: list[Finding]
    notes: list[str] = field(default_factory=list)
    images: dict[str, ImageFacts] = field(default_factory=dict)
    grid: Grid | None = None


@keeping_open()
def overview(folder: Path) -> Overview:
    problems, settings, study, grid, notes = list[Problem](), None, None, None, []
    images = {}
    with collecting(problems):
        settings = read_settings(folder).model_dump()
        study = open_study(folder)
        settings["markers"] = {marker.name: marker.settings.model_dump() for marker in study.markers}
        checkup = examine(study)
        problems += [*checkup.problems, *checkup.unreadable.values()]
        images = _images(study, checkup.headers)
        notes, grid = [*checkup.notes, *draft_notes(study)], read_grid(study)
    sources = _image_sources(study) if study else {}
    return Overview(
        settings_text(folder),
        revision_of(folder / SETTINGS_FILE),
        settings,
        list(library()),
        [_placed(problem, folder, sources) for problem in dict.fromkeys(problems)],
        notes,
        images,
        grid,
    )


def _images(study: Study, headers: dict[str, ImageInfo]) -> dict[str, ImageFacts]:
    chosen, raters = chosen_images(study), Counter[str]()
    for marker in study.markers:
        raters |= Counter(outlined_images(study, marker))
    return {
        name: ImageFacts(
            info.size[1],
            info.size[0],
            info.planes,
            info.pixel_size_um,
            info.channels,
            name in chosen,
            raters[name],
        )
        for name, info in headers.items()
    }


def _image_sources(study: Study) -> dict[Path, str]:
    """The image that a problem with this source concerns."""
    sources = {
        path: ref.name for ref in study.images for path in (ref.path, Path(f"{ref.path} ({ref.name})"))
    }
    return sources | {Path(problem.source): name for name, problem in study.unreadable.items()}


def _placed(problem: Problem, folder: Path, sources: dict[Path, str]) -> Finding:
    path = Path(problem.source)
    if path == folder / SETTINGS_FILE or SETTINGS_FILE in problem.remedy or not path.is_relative_to(folder):
        return Finding(problem, "settings", [], None)
    if path.is_relative_to(folder / IMAGES):
        return Finding(problem, "images", [], sources.get(path))
    if path == folder or path.parent == folder:
        rows = [
            int(number) for listed in _ROWS.findall(problem.cause) for number in re.findall(r"\d+", listed)
        ]
        return Finding(problem, "sheet", rows, None)
    return Finding(problem, "outlines", [], None)
