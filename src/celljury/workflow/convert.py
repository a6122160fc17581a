"""Converting outlines between label images, ImageJ ROIs, GeoJSON and Cell Counter markers."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from celljury.annotations import (
    Outlines,
    Point,
    read_labels,
    read_outlines,
    write_cell_counter,
    write_geojson,
    write_png_labels,
    write_rois,
)
from celljury.core.errors import InputError, Problem, collecting, refuse
from celljury.core.progress import Progress, silent
from celljury.images import ImageRef, describe, find_images, keeping_open, write_labels
from celljury.study.pairing import find_outlines, pair
from celljury.workflow.paths import optional_path

FORMATS = ("tif", "png", "zip", "roi", "geojson", "xml")
_OTHER_SPELLINGS = {"tiff": "tif", "json": "geojson"}


@dataclass(frozen=True)
class Conversion:
    """`notes` say what a target could not keep. `problems` are the files of a folder that were left out."""

    files: list[Path]
    notes: list[str]
    problems: list[Problem]


@keeping_open()
def convert_outlines(
    source: str | Path,
    target: str | Path,
    *,
    image: str | Path | None = None,
    to: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Conversion:
    """Convert one file, or every outline file in a folder.

    The format is the suffix of `target`; or it is `to`, one of `FORMATS`, and `target` is a folder. `image`
    is the image, or the folder of images, that gives label images their size and calibration. An existing
    file is replaced only with `overwrite`, and an input never.
    """
    source, target, image = Path(source), Path(target), optional_path(image)
    if not source.exists():
        raise InputError(source, "There is no such file or folder.", "Check the path.")
    form = (to or ("" if source.is_dir() else target.suffix)).lower().lstrip(".")
    form = _OTHER_SPELLINGS.get(form, form)
    if form not in FORMATS:
        raise InputError(
            target,
            f"celljury does not write outlines as '{form}'."
            if form
            else "The format to write is not stated.",
            f"Choose one of {', '.join(FORMATS)}.",
        )
    sources = find_outlines(source) if source.is_dir() else {source.stem: source}
    if not sources:
        raise InputError(source, "The folder holds no outline files.", "Check the path.")
    into_folder = source.is_dir() or (to is not None and target.suffix.lower() != f".{form}")
    targets = {path: target / f"{name}.{form}" if into_folder else target for name, path in sources.items()}
    images = find_images(image).images if image else []
    _check_targets(targets, images, overwrite)
    if source.is_file() and len(images) == 1:
        image_of = {source: images[0]}
    else:
        by_name = {ref.name: ref for ref in images}
        paired = pair(list(by_name), source if source.is_dir() else source.parent).files if images else {}
        image_of = {path: by_name[name] for name, path in paired.items()}

    result = Conversion([], [], [])
    for done, (path, written) in enumerate(targets.items(), 1):
        with collecting(result.problems):
            result.notes.extend(
                f"{path}: {note}" for note in _convert(path, written, form, image_of.get(path))
            )
            result.files.append(written)
        progress("Converting outlines", done, len(targets))
    if not result.files:
        refuse(result.problems)
    return result


def _check_targets(targets: dict[Path, Path], images: list[ImageRef], overwrite: bool) -> None:
    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    inputs = {identity(path) for path in (*targets, *(file for ref in images for file in ref.files))}
    for target in targets.values():
        if any(folder.is_file() for folder in target.parents) or target.is_dir():
            raise InputError(target, "A file or folder of that name is in the way.", "Choose another target.")
        if target.exists() and identity(target) in inputs:
            raise InputError(target, "Writing it would overwrite an input.", "Choose another target.")
        if target.exists() and not overwrite:
            raise InputError(target, "It exists already.", "Choose another target, or remove the file.")


def _convert(source: Path, target: Path, form: str, ref: ImageRef | None) -> list[str]:
    info = describe(ref) if ref else None
    shape, image = info.size if info else None, ref.path if ref else None
    outlines = read_outlines(source, shape, image)
    if form in ("zip", "roi"):
        write_rois(target, outlines)
        return outlines.notes
    if form == "geojson":
        write_geojson(target, outlines)
        return outlines.notes
    if form == "xml":
        return outlines.notes + _write_markers(
            target, outlines, image.name if image else f"{source.stem}.tif"
        )
    labels = read_labels(source, shape, image)
    if form == "png":
        write_png_labels(target, labels)
    else:
        if info is None and outlines.shape:
            info = describe(find_images(source).images[0])
        write_labels(target, labels, info.pixel_size_um if info else None)
    return outlines.notes + _lost_in_labels(outlines, int((labels > 0).sum()))


def _write_markers(target: Path, outlines: Outlines, image_name: str) -> list[str]:
    middles = []
    for cell in outlines.cells:
        pixels, run = cell.pixels, len(cell.pixels.rows) // 2
        if len(pixels.rows):
            x = int(pixels.starts[run] + pixels.stops[run] - 1) // 2
            middles.append(Point(x, int(pixels.rows[run]), cell.name, cell.classification))
    write_cell_counter(target, [*outlines.points, *middles], image_name)
    return ["Cell Counter holds only points, so each cell became a point inside it."] if middles else []


def _lost_in_labels(outlines: Outlines, labelled_px: int) -> list[str]:
    lost = {
        "names and classes": any(
            cell.kind != "label" and (cell.name or cell.classification) for cell in outlines.cells
        ),
        "points": bool(outlines.points),
        "the marked part": outlines.marked is not None,
        "overlaps": sum(cell.pixels.area_px for cell in outlines.cells) > labelled_px,
    }
    listed = ", ".join(what for what, applies in lost.items() if applies)
    return [f"A label image cannot keep: {listed}."] if listed else []
