"""Reading the raters' outlines, and forming the consensus of each image."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from celljury.annotations import Outlines, is_outline_file, read_area, read_outlines, require_areas
from celljury.consensus.cells import smallest_cell_px
from celljury.consensus.fields import Field, fields_of
from celljury.consensus.reference import Reference
from celljury.core.box import Shape
from celljury.core.errors import InputError, Problem, collecting, refuse
from celljury.core.files import subfolders
from celljury.core.limits import check_limit
from celljury.core.parallel import in_threads
from celljury.core.progress import Progress, silent
from celljury.images import ImageRef, describe
from celljury.models.plan import Kind
from celljury.objects.labels import areas_px
from celljury.study.pairing import Pairing, common_names, pair, pair_by_shared_name
from celljury.workflow.reading import Reading

MAX_RATERS = 60
_NO_CELL_IS_LARGER = 0.7
_LAYOUT = "Make one subfolder per rater, with one file per image that they outlined."


@dataclass(frozen=True)
class OutlineFiles:
    """The files of each image that has any: by rater, and of the areas to ignore."""

    raters: dict[str, dict[str, Path]]
    ignore: dict[str, Path]


def rater_folders(raters: Path) -> list[Path]:
    """The subfolders; or the folder itself, if the outlines of a single rater lie directly in it."""
    if not raters.is_dir():
        raise InputError(raters, "There is no such folder of raters.", _LAYOUT)
    folders = subfolders(raters)
    loose = [path for path in raters.iterdir() if path.is_file() and is_outline_file(path)]
    if folders and loose:
        raise InputError(
            loose[0],
            "This file lies beside the raters' folders, so its rater is unknown.",
            "Move it into its rater's folder.",
        )
    check_limit(raters, len(folders), MAX_RATERS, "raters")
    return folders or [raters]


def outline_files(
    raters: Path,
    images: Sequence[ImageRef] | None,
    ignore: Path | None = None,
    found: list[Problem] | None = None,
) -> OutlineFiles:
    """Pair files with `images` by name; without images, the raters' files are paired with each other.

    Files that cannot be paired are refused, or else added to `found`.
    """
    folders = rater_folders(raters)
    names = common_names(folders) if images is None else [image.name for image in images]
    by_image, problems = defaultdict[str, dict[str, Path]](dict), list[Problem]()
    for folder in folders:
        pairing = pair(names, folder)
        problems += pairing.problems
        for name, path in pairing.files.items():
            by_image[name][folder.resolve().name if folder == raters else folder.name] = path
    ignored = (pair_by_shared_name if images is None else pair)(names, ignore) if ignore else Pairing({}, [])
    problems += ignored.problems_unless_it_has(by_image)
    if found is None:
        refuse(problems)
    else:
        found += problems
    if not by_image:
        raise InputError(raters, "It holds no outlines.", _LAYOUT)
    return OutlineFiles({name: by_image[name] for name in names if name in by_image}, ignored.files)


def read_fields(name: str, files: OutlineFiles, image: ImageRef | None, kind: Kind) -> list[Field]:
    """The fields of one image. All its faulty files are named at once."""
    shape, source = (
        (describe(image).size, image.path) if image else size_from_masks(list(files.raters[name].values()))
    )
    if shape is None:
        raise InputError(
            source, "These outlines do not say how large their image is.", "Give the folder of images too."
        )
    problems, outlines, ignore = list[Problem](), dict[str, Outlines](), None
    for rater, path in files.raters[name].items():
        with collecting(problems):
            outlines[rater] = read_cell_outlines(path, shape, source, kind)
    if name in files.ignore:
        with collecting(problems):
            ignore = read_area(files.ignore[name], shape, source)
    refuse(problems)
    drawn = [cell.pixels for own in outlines.values() for cell in own.cells if len(cell.pixels.rows)]
    if ignore is not None and len(drawn) > 5:
        rows, columns = np.array([(cell.rows[0], cell.starts[0]) for cell in drawn]).T
        if ignore.contains(rows, columns).mean() > 0.9:
            raise InputError(
                files.ignore[name],
                "It covers nearly all that the raters outlined, so it seems inverted.",
                "Mark the areas to leave out.",
            )
    return fields_of(name, shape, outlines, ignore)


def read_cell_outlines(path: Path, shape: Shape, image: Path, kind: Kind) -> Outlines:
    outlines = read_outlines(path, shape, image)
    require_areas(path, outlines)
    if kind == "cells" and any(
        cell.pixels.area_px > _NO_CELL_IS_LARGER * shape[0] * shape[1] for cell in outlines.cells
    ):
        raise InputError(
            path,
            "One cell would fill most of the image, so the mask seems inverted.",
            "Save it with the background as 0.",
        )
    return outlines


def size_from_masks(paths: Sequence[Path]) -> tuple[Shape | None, Path]:
    """The size of the first of these files that has one, and that file."""
    sizes = ((read_outlines(path).shape, path) for path in paths)
    return next((found for found in sizes if found[0]), (None, paths[0]))


def load_references(
    raters: Path,
    images: Sequence[ImageRef] | None,
    *,
    ignore: Path | None = None,
    min_area_px: float | None = None,
    majority: bool = False,
    kind: Kind = "cells",
    reading: Reading = Reading(),  # noqa: B008
    progress: Progress = silent,
) -> list[Reference]:
    """The consensus of every outlined field. `min_area_px` is at the median pixel size, if sizes differ."""
    files, refs = outline_files(raters, images, ignore), {image.name: image for image in images or ()}
    problems: list[Problem] = []

    def read(name: str) -> list[Field]:
        with collecting(problems):
            return read_fields(name, files, refs.get(name), kind)
        return []

    fields = [field for found in in_threads(read, files.raters) for field in found]
    refuse(problems)
    if not fields:
        raise InputError(
            raters,
            "All that the raters outlined lies in ignored areas.",
            "Check that the ignore masks are not inverted.",
        )
    sizes = {
        name: reading.of(name).pixel_size_um or describe(refs[name]).pixel_size_um
        for name in files.raters
        if name in refs
    }
    area_scale = area_scales([sizes.get(field.image) for field in fields], median_size(list(sizes.values())))
    if min_area_px is None:
        areas = [
            areas_px(labels) * scale
            for field, scale in zip(fields, area_scale, strict=True)
            for labels in field.raters.values()
        ]
        min_area_px = smallest_cell_px(np.concatenate(areas))
    limits = [min_area_px / scale for scale in area_scale]
    references = []
    for reference in in_threads(
        lambda job: Reference.of(*job, kind=kind, majority=majority), zip(fields, limits, strict=True)
    ):
        references.append(reference)
        progress("Consensus", len(references), len(fields))
    return references


def median_size(pixel_sizes_um: Sequence[float | None]) -> float | None:
    known = sorted(size for size in pixel_sizes_um if size)
    return known[len(known) // 2] if known else None


def area_scales(pixel_sizes_um: Sequence[float | None], usual_um: float | None) -> list[float]:
    """What turns each image's areas into pixels of the usual size; 1 where a size is unknown."""
    return [(size / usual_um) ** 2 if size and usual_um else 1 for size in pixel_sizes_um]
