"""Reading any tool's labels as cells. Those of a slide are read window by window."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np

from celljury.annotations import Outlines, read_labels, read_outlines, read_stack_labels, require_areas
from celljury.annotations.mask_values import check_labels, is_binary, whole_numbers
from celljury.annotations.masks import check_same_size
from celljury.annotations.read import is_vector_file
from celljury.annotations.runs import joined
from celljury.core.box import Shape, tiles
from celljury.core.errors import collecting
from celljury.core.limits import MAX_OBJECTS, SLIDE_PX, check_limit
from celljury.images import ImageRef, describe, open_channel
from celljury.objects.cells import Cells, layered
from celljury.objects.contacts import connected

_WINDOW_PX = 2048
_MAX_RUNS = 50_000_000


def read_cells(path: Path, shape: Shape, image: Path, *, stack: bool = False) -> Cells:
    """The cells of a mask, labels, ROIs or GeoJSON. With `stack`, the file has labels for every plane."""
    if is_slide_labels(path):
        return read_slide_labels(path, shape, image, stack=stack)
    if stack:
        return Cells.from_labels(read_stack_labels(path, shape, image))
    if not is_vector_file(path):
        return Cells.from_labels(read_labels(path, shape, image))
    outlines = read_outlines(path, shape, image)
    require_areas(path, outlines)
    return cells_of(outlines, shape)


def cells_of(outlines: Outlines, shape: Shape) -> Cells:
    """The cells in the file's order. The smaller cell keeps the pixels that two share."""
    owners, rows, starts, stops = joined([cell.pixels for cell in outlines.cells])
    lengths = np.minimum(stops, shape[1]) - starts
    inside = np.flatnonzero((rows < shape[0]) & (lengths > 0))
    areas_px = np.bincount(owners[inside], lengths[inside])
    order = inside[np.argsort(-areas_px[owners[inside]], kind="stable")[::-1]]
    cells = layered(shape, (rows * shape[1] + starts)[order], owners[order], lengths[order])
    return cells.select(cells.sizes_px > 0)


def is_one_file(path: Path) -> bool:
    """Whether these are the labels of one image, and not a folder of such files."""
    return path.is_file() or path.suffix.lower() == ".zarr"


def is_slide_labels(path: Path) -> bool:
    """Whether this is OME-Zarr, or a TIFF too large to be read in one piece."""
    if path.suffix.lower() in (".tif", ".tiff"):
        with collecting([]):  # what is wrong with a mask is for the reader of masks to say
            info = describe(_ref(path))
            return math.prod(info.size) > SLIDE_PX and not info.problem and len(info.channels) == 1
    return path.suffix.lower() == ".zarr"


def read_slide_labels(
    path: Path, shape: Shape | None = None, image: Path | None = None, *, stack: bool = False
) -> Cells:
    """Labels keep their order. A single value is a binary mask, whose connected parts are the cells."""
    with open_channel(_ref(path)) as channel:
        check_same_size(path, channel.shape, shape, image, 1 if stack else channel.planes)
        size, parts, runs = math.prod(channel.shape), [np.zeros((3, 0), np.int64)], 0
        for plane in range(channel.planes):
            for box in tiles(channel.shape, _WINDOW_PX):
                values = whole_numbers(path, channel.read(box, plane))
                if not runs and not is_binary(values) and not values.all():
                    check_labels(path, values)
                found = Cells.from_labels(values)
                starts = found.placed(box, channel.shape).starts + plane * size
                parts.append(np.stack([starts, values.ravel()[found.starts].astype(np.int64), found.lengths]))
                runs += len(starts)
                check_limit(path, runs, _MAX_RUNS, "stretches of labelled pixels")
    every = np.concatenate(parts, axis=1)
    starts, values, lengths = every[:, np.argsort(every[0], kind="stable")]
    labels, owners = np.unique(values, return_inverse=True)
    check_limit(path, len(labels), MAX_OBJECTS, "objects")
    cells = Cells((channel.planes, *channel.shape) if stack else channel.shape, starts, owners, lengths)
    return connected(cells) if len(labels) == 1 else cells


def _ref(path: Path) -> ImageRef:
    return ImageRef(path.stem, path, 0, (path,), "ZYX")
