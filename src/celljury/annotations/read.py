"""Reading any outline file as cells, as regions or as an area."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from celljury.annotations.cell_counter import read_cell_counter
from celljury.annotations.geojson import read_geojson
from celljury.annotations.imagej import read_roi, read_roi_set
from celljury.annotations.masks import Mask, read_picture, read_tiff
from celljury.annotations.outlines import Outlines
from celljury.core.box import Box, Shape
from celljury.core.errors import InputError
from celljury.core.files import is_clutter
from celljury.core.limits import MAX_OBJECTS, MAX_OUTLINE_BYTES, check_array, check_limit
from celljury.core.pixels import PixelSet, Region

_VECTOR_READERS = {
    ".roi": read_roi,
    ".zip": read_roi_set,
    ".geojson": read_geojson,
    ".json": read_geojson,
    ".xml": read_cell_counter,
}
_PIXEL_READERS = {
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp"), read_picture),
    **dict.fromkeys((".tif", ".tiff"), read_tiff),
}
_PYRAMID = ".zarr"
_UNNAMED_REGION = "region"


def is_outline_file(path: Path) -> bool:
    """Whether the name is that of a mask, a label image, ImageJ ROIs, GeoJSON or Cell Counter markers."""
    return path.suffix.lower() in (*_VECTOR_READERS, *_PIXEL_READERS, _PYRAMID) and not is_clutter(path)


def is_vector_file(path: Path) -> bool:
    """Whether the name is that of outlines or points, and not of a picture."""
    return path.suffix.lower() in _VECTOR_READERS


def read_outlines(path: Path, shape: Shape | None = None, image: Path | None = None) -> Outlines:
    """All that a file holds. Given the image's `shape`, outlines are cut to it, and masks must match it.

    `image` only names the image in messages.
    """
    found = _read(path, shape, image)
    if isinstance(found, Outlines):
        return found
    found = found.as_drawn()
    labels = found.labels()
    check_limit(path, labels.max(), MAX_OBJECTS, "objects")
    return Outlines.from_labels(labels if found.is_binary else found.values)


def read_labels(path: Path, shape: Shape | None = None, image: Path | None = None) -> np.ndarray:
    """The cells as int32 labels from 1 without gaps. ROIs and GeoJSON need the image's `shape`."""
    found = _read(path, shape, image)
    if isinstance(found, Mask):
        found = found.as_drawn()
        if found.is_binary and found.values.size > 1 and found.values.all():
            raise InputError(
                path,
                "None of its pixels is 0, so the whole image would be one cell.",
                "If it is meant to be empty, set its background to 0.",
            )
        return found.labels()
    require_areas(path, found)
    shape = shape or found.shape
    if shape is None:
        raise InputError(path, "Its outlines do not say how large their image is.", "Give the image as well.")
    check_array(path, shape)
    return found.labels(shape)


def read_regions(path: Path, shape: Shape, image: Path | None = None) -> list[Region]:
    """The named regions in a file. Outlines of one name are parts of one region; regions may nest.

    An outline without a name goes by its class. A binary mask is one region, and each label is one.
    """
    found = _read(path, shape, image)
    if isinstance(found, Mask):
        if found.is_binary:
            return [Region(_UNNAMED_REGION, PixelSet.from_mask(found.values))] if found.values.any() else []
        found = Outlines.from_labels(found.values)
    require_areas(path, found)
    parts = defaultdict(list)
    for outline in [outline for outline in found.objects if outline.is_region] or found.objects:
        parts[outline.name.strip() or outline.classification or _UNNAMED_REGION].append(outline.pixels)
    return [Region(name, PixelSet.union(sets)) for name, sets in parts.items()]


def read_area(path: Path, shape: Shape, image: Path | None = None) -> PixelSet:
    """All pixels that a file outlines, as one set."""
    outlines = read_outlines(path, shape, image)
    require_areas(path, outlines)
    return PixelSet.union([outline.pixels for outline in outlines.objects])


def _read(path: Path, shape: Shape | None, image: Path | None) -> Mask | Outlines:
    suffix = path.suffix.lower()
    if suffix == _PYRAMID and path.is_dir():
        raise InputError(
            path,
            "OME-Zarr labels can be measured and compared, but do not serve as outlines or regions.",
            "Use GeoJSON or ImageJ ROIs; `celljury predict --export geojson` writes them.",
        )
    if not path.is_file():
        raise InputError(path, "There is no such file.", "Check the path.")
    found: Mask | Outlines
    if suffix in _PIXEL_READERS:
        found = _PIXEL_READERS[suffix](path, shape, image)
    elif suffix in _VECTOR_READERS:
        check_limit(path, path.stat().st_size, MAX_OUTLINE_BYTES, "bytes")
        found = _VECTOR_READERS[suffix](path)
    else:
        raise InputError(
            path,
            f"celljury does not read outlines of the type '{path.suffix or path.name}'.",
            "Use a PNG or TIFF mask, ImageJ ROIs, GeoJSON from QuPath, or Cell Counter's XML.",
        )
    if isinstance(found, Mask):
        return found
    objects = found.objects
    if size := shape or found.shape:
        objects = [replace(outline, pixels=outline.pixels.within(Box.whole(size))) for outline in objects]
    marks = [outline.pixels for outline in objects if outline.is_mark]
    objects = [outline for outline in objects if not outline.is_mark]
    return replace(found, objects=objects, marked=PixelSet.union(marks) if marks else None)


def require_areas(path: Path, found: Outlines) -> None:
    """A file of points or lines alone must not pass for an image in which the rater saw nothing."""
    if found.objects:
        return
    if found.points:
        raise InputError(
            path,
            f"It holds {len(found.points):,} points and no outlines, and points have no area.",
            "Points serve for comparing and as manual counts; draw outlines for this step.",
        )
    if found.passed_over:
        raise InputError(
            path,
            f"It holds no outline of an area. {found.notes[0]}",
            "Draw closed outlines, with the polygon, freehand or oval tool.",
        )
