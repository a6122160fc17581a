"""Masks and label images. Stored values decide, never the colours that a lookup table shows them in."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from celljury.annotations.imagej import decode_rois
from celljury.annotations.mask_values import SHADES_REMEDY, check_labels, flattened, is_binary, whole_numbers
from celljury.annotations.outlines import Outlines
from celljury.annotations.runs import renumbered
from celljury.core.box import Shape
from celljury.core.errors import InputError
from celljury.core.files import atomic
from celljury.core.limits import DAMAGED_REMEDY, check_array, check_ome_planes, decoding

_NEARLY_ALL = 0.8
_LABELS_SOFTWARE = "celljury labels"


@dataclass(frozen=True)
class Mask:
    """Whole numbers, 0 for the background. Unless `is_binary`, each number is one object."""

    values: np.ndarray
    is_binary: bool
    zero_is_white: bool = False

    def as_drawn(self) -> Mask:
        """Under an inverted lookup table, some programs store what was drawn as 255, and others as white.

        Cells and ignored areas never fill nearly all of an image, so such a mask is of the second kind.
        """
        if (
            self.is_binary
            and self.zero_is_white
            and np.count_nonzero(self.values) > _NEARLY_ALL * self.values.size
        ):
            return Mask((self.values == 0).view(np.uint8), True)
        return self

    def labels(self) -> np.ndarray:
        """The objects as int32 from 1 without gaps. Pixels of a binary mask join at edges and corners."""
        if not self.is_binary:
            return renumbered(self.values)
        import cv2

        # Of OpenCV's algorithms, only this one numbers objects in reading order.
        foreground = (self.values > 0).view(np.uint8)
        return cv2.connectedComponentsWithAlgorithm(foreground, 8, cv2.CV_32S, cv2.CCL_SAUF)[1]


def check_size(path: Path, size: Shape, shape: Shape | None, image: Path | None) -> None:
    check_same_size(path, size, shape, image)
    check_array(path, size)


def check_same_size(
    path: Path, size: Shape, shape: Shape | None, image: Path | None, planes: int = 1
) -> None:
    """Refuse a mask that is not one plane of its image's size."""
    if planes > 1:
        raise _not_one_plane(path)
    if shape is not None and tuple(shape) != size:
        raise InputError(
            path,
            f"It is {size[1]} × {size[0]} pixels, but {image or 'its image'} is {shape[1]} × {shape[0]}.",
            "Outline the image at its own size, or check that the two files belong together.",
        )


def _not_one_plane(path: Path) -> InputError:
    return InputError(
        path,
        "It is a stack of several planes or channels, not one mask.",
        "Save a single plane, or the projection that was outlined.",
    )


def read_picture(path: Path, shape: Shape | None, image: Path | None) -> Mask:
    import imagecodecs

    from celljury.core.pictures import open_picture

    with decoding(path, "a PNG, JPEG or BMP file"), path.open("rb") as file:
        picture = open_picture(file)
        check_size(path, (picture.height, picture.width), shape, image)
        if picture.format == "PNG" and picture.mode != "P":  # Faster, and keeps all 16 bits of colours.
            values = imagecodecs.png_decode(path.read_bytes())
        else:
            values = np.asarray(picture)
    mask = _mask(path, values, picture.info.get("Software") == _LABELS_SOFTWARE or picture.format == "JPEG")
    if picture.format != "JPEG":
        return replace(
            mask, zero_is_white=picture.mode == "P" and (picture.getpalette() or [])[:3] == [255] * 3
        )
    if not is_binary(mask.values):
        raise InputError(path, "JPEG compression has smoothed its edges into shades of grey.", SHADES_REMEDY)
    return Mask(mask.values, True)


def read_tiff(path: Path, shape: Shape | None, image: Path | None) -> Mask | Outlines:
    """A TIFF's overlay if it has one; else its pixels; else, if these are no mask, its active selection."""
    import tifffile

    with decoding(path, "a TIFF file"), tifffile.TiffFile(path) as tif:
        check_ome_planes(path, tif.ome_metadata)
        series, imagej = tif.series[0], tif.imagej_metadata or {}
        size = series.keyframe.imagelength, series.keyframe.imagewidth
        check_size(path, size, shape, image)

        def outlines(key: str) -> Outlines:
            rois = imagej[key] if isinstance(imagej[key], list | tuple) else [imagej[key]]
            found = decode_rois(path, [(str(number), roi) for number, roi in enumerate(rois, 1)])
            return Outlines(found.objects, found.points, found.passed_over, size)

        if "Overlays" in imagej:
            return outlines("Overlays")
        try:
            images = sum(s.size // s.keyframe.size for s in tif.series if not s.keyframe.is_reduced)
            if max(images, imagej.get("images", 1)) > 1 or series.keyframe.samplesperpixel > 4:
                raise _not_one_plane(path)
            page = series.keyframe
            values = np.moveaxis(page.asarray(), 0, -1) if page.axes[0] == "S" else page.asarray()
            mask = _mask(path, values, page.software == _LABELS_SOFTWARE)
        except InputError:
            if "ROI" not in imagej:
                raise
            return outlines("ROI")
        if "ROI" in imagej and not mask.values.any():
            return outlines("ROI")
        white = page.colormap is not None and page.colormap[:, 0].min() == page.colormap.max()
        return replace(mask, zero_is_white=bool(white) or page.photometric == tifffile.PHOTOMETRIC.MINISWHITE)


def _mask(path: Path, values: np.ndarray, labelled: bool) -> Mask:
    values = whole_numbers(path, values)
    if values.ndim == 3:
        values = flattened(values)
    binary = not labelled and is_binary(values)
    if not labelled and not binary:
        check_labels(path, values)
    return Mask(values, binary)


def read_stack_labels(path: Path, shape: Shape | None = None, image: Path | None = None) -> np.ndarray:
    """A label TIFF as int32 (planes, rows, columns), from 1 without gaps. A 2-D file gives one plane."""
    import tifffile

    with decoding(path, "a TIFF file"), tifffile.TiffFile(path) as tif:
        check_ome_planes(path, tif.ome_metadata)
        series = tif.series[0]
        if series.axes not in ("YX", "ZYX", "QYX", "IYX"):
            raise InputError(
                path, f"Its axes are {series.axes}.", "Save labels as one channel of one Z stack."
            )
        check_size(path, (series.shape[-2], series.shape[-1]), shape, image)
        check_array(path, series.shape)
        values = series.asarray().reshape(-1, *series.shape[-2:])
        if len(values) < (tif.imagej_metadata or {}).get("images", 1):
            raise InputError(path, "It is truncated: planes are missing.", DAMAGED_REMEDY)
        labelled = series.keyframe.software == _LABELS_SOFTWARE
    mask = _mask(path, values.reshape(-1, values.shape[-1]), labelled)
    if not mask.is_binary:
        return mask.labels().reshape(values.shape)
    from scipy import ndimage

    return ndimage.label(values, np.ones((3, 3, 3)), np.int32)[0]


def write_png_labels(path: Path, labels: np.ndarray) -> None:
    """Write 2-D labels as a 16-bit PNG, marked as labels."""
    from PIL import Image, PngImagePlugin

    if labels.max(initial=0) >= 2**16:
        raise InputError(path, "A PNG holds at most 65,535 labels.", "Write a .tif instead.")
    text = PngImagePlugin.PngInfo()
    text.add_text("Software", _LABELS_SOFTWARE)
    with atomic(path) as draft:
        Image.fromarray(labels.astype(np.uint16)).save(draft, "PNG", pnginfo=text)
