"""Where things are in a study, and reading all of it but the pixels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from celljury.core.errors import Problem, collecting
from celljury.core.files import subfolders
from celljury.images import ImageRef, find_images
from celljury.images.names import name_of, safe_name
from celljury.stats import Design
from celljury.study.layout import ANNOTATIONS, IGNORE, IMAGES, MANUAL_COUNTS, REGIONS, RESULTS, require_study
from celljury.study.ledger import files_in
from celljury.study.pairing import Pairing, pair
from celljury.study.settings import SETTINGS_FILE, MarkerSettings, Settings, read_settings
from celljury.study.sheet import Sheet, find_sheet, read_sheet


@dataclass(frozen=True)
class Marker:
    name: str
    settings: MarkerSettings
    raters: Path
    """`annotations/<marker>`, which need not exist."""
    ignore: Path | None
    ignored: dict[str, Path]
    """The files in `ignore`, by image."""
    manual_counts: dict[str, Path]
    """Files of clicked points, by image."""
    results: Path

    @property
    def is_annotated(self) -> bool:
        return bool(files_in(self.raters))


@dataclass(frozen=True, eq=False)
class Study:
    """`problems` must be mended before a run; `unreadable` names image files that could not be listed."""

    folder: Path
    settings: Settings
    images: list[ImageRef]
    markers: list[Marker]
    sheet_path: Path | None
    sheet: Sheet | None
    regions: dict[str, Path]
    problems: list[Problem]
    unreadable: dict[str, Problem]

    @property
    def results(self) -> Path:
        return self.folder / RESULTS

    @property
    def title(self) -> str:
        return self.settings.title or self.folder.resolve().name

    @cached_property
    def samples(self) -> pd.DataFrame:
        """The sheet's columns for every image, indexed by its name."""
        table = (
            self.sheet.table
            if self.sheet
            else pd.DataFrame(columns=["image", "animal", "condition", "exclude"])
        )
        table = (
            table.drop_duplicates("image")
            .set_index("image")
            .reindex([*(image.name for image in self.images), *self.unreadable])
        )
        return table.fillna(
            {column: "" for column in ("animal", "condition", "exclude", "batch") if column in table}
        )

    @cached_property
    def design(self) -> Design | None:
        """None for a study without groups to compare."""
        if self.sheet is None or self.sheet.table["condition"].replace("", None).nunique() < 2:
            return None
        options = self.settings.statistics.model_dump()
        if options["factors"] is None:
            options["factors"] = self.sheet.factors if options["method"] == "default" else ()
        return Design(control=self.settings.control, **options)

    @cached_property
    def pixel_sizes_um(self) -> dict[str, float]:
        """The sizes that the user stated for single images."""
        samples = self.samples
        return samples["pixel_size_um"].dropna().to_dict() if "pixel_size_um" in samples else {}


def open_study(folder: Path) -> Study:
    """Raises only if the settings or the images cannot be found or read at all."""
    require_study(folder)
    settings = read_settings(folder)
    found = find_images(folder / IMAGES, axes=settings.axes)
    names, problems = [image.name for image in found.images], list[Problem]()
    unreadable = {
        name_of(Path(problem.source).relative_to(folder / IMAGES)): problem for problem in found.problems
    }
    problems += [unreadable.pop(name) for name in names if name in unreadable]
    names += unreadable
    path, sheet, regions = None, None, {}
    with collecting(problems):
        if path := find_sheet(folder):
            options = settings.statistics
            sheet = read_sheet(
                path, names, paired=options.paired, independent_images=options.independent_images
            )
            problems += sheet.problems
    if (folder / REGIONS).is_dir():
        pairing = pair(names, folder / REGIONS)
        regions = pairing.files
        problems += pairing.problems
    markers = _markers(folder, settings, names, problems)
    return Study(folder, settings, found.images, markers, path, sheet, regions, problems, unreadable)


def _markers(folder: Path, settings: Settings, images: list[str], problems: list[Problem]) -> list[Marker]:
    """The markers of the settings, and those that only have a folder of annotations."""
    source = str(folder / SETTINGS_FILE)
    annotated = {path.name.casefold(): path for path in subfolders(folder / ANNOTATIONS)}
    ignored = {path.name.casefold(): path for path in subfolders(folder / IGNORE)}
    stated = {name.casefold() for name in settings.markers}
    every = settings.markers | {
        path.name: MarkerSettings() for key, path in annotated.items() if key not in stated
    }
    markers = []
    for name, options in every.items():
        if safe_name(name) != name or name.startswith("."):
            problems.append(
                Problem(
                    source, f"The marker's name '{name}' cannot be a folder's name.", "Choose a plainer one."
                )
            )
            continue
        raters = annotated.get(name.casefold(), folder / ANNOTATIONS / name)
        shared = (
            folder / IGNORE
            if (folder / IGNORE).is_dir() and ignored.keys().isdisjoint(map(str.casefold, every))
            else None
        )
        clicked = (
            pair(images, folder / MANUAL_COUNTS / name)
            if (folder / MANUAL_COUNTS / name).is_dir()
            else Pairing({}, [])
        )
        ignore = ignored.get(name.casefold(), shared)
        areas = pair(images, ignore) if ignore else Pairing({}, [])
        problems += clicked.problems + areas.problems_unless_it_has(images)
        markers.append(
            Marker(
                name,
                options,
                raters,
                ignore,
                areas.files,
                clicked.files,
                folder / RESULTS / "markers" / name,
            )
        )
    if not any(options.kind == "cells" for options in every.values()):
        remedy = (
            f"Put outlines into {ANNOTATIONS}/<marker>/<rater>/, or name a model under [markers.<marker>]."
        )
        problems.append(Problem(source, "The study has no marker of cells.", remedy))
    for name in {name for chosen in settings.pairs or () for name in (chosen.inner, chosen.outer)} - {
        name for name, options in every.items() if options.kind == "cells"
    }:
        problems.append(
            Problem(
                source,
                f"A pair names '{name}', which is not a marker of cells.",
                f"The markers are: {', '.join(every)}.",
            )
        )
    return markers
