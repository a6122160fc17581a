"""Saying what celljury understands of one image or outline file."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from celljury.annotations import Outlines, is_outline_file, read_outlines
from celljury.core.errors import InputError, Problem, collecting, refuse
from celljury.core.limits import MAX_ARRAY_PX
from celljury.images import ImageInfo, describe, find_images, is_image_file, keeping_open, open_channel

_LARGEST_MASK_PX = MAX_ARRAY_PX // 32
"""Beyond this, a picture is described from its headers alone."""


@dataclass(frozen=True)
class Inspection:
    """A mask, a label image and a TIFF with an overlay have both `images` and `outlines`.

    `problems` says why an image cannot be counted, and `notes` what was not taken for a cell.
    """

    path: Path
    images: tuple[ImageInfo, ...]
    outlines: Outlines | None
    problems: tuple[Problem, ...]

    @property
    def notes(self) -> list[str]:
        return self.outlines.notes if self.outlines else []

    def as_json(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        if self.images:
            found["images"] = [_image_json(info) for info in self.images]
        if self.outlines:
            found["objects"] = _objects_json(self.outlines)
            found["passed_over"] = dict(self.outlines.passed_over)
            found["marked_pixels"] = self.outlines.marked.area_px if self.outlines.marked else None
        return found | {"notes": self.notes, "problems": [str(problem) for problem in self.problems]}


@keeping_open()
def inspect_file(path: str | Path, *, axes: str | None = None) -> Inspection:
    """Describe the images and outlines in a file, or the images in a folder."""
    path = Path(path)
    if is_outline_file(path) and not is_image_file(path):
        return Inspection(path, (), read_outlines(path), ())
    found = find_images(path, axes=axes)
    problems = list(found.problems)
    images = []
    for ref in found.images:
        with collecting(problems):
            images.append(describe(ref))
    if not images:
        refuse(problems)
    problems += [info.problem for info in images if info.problem]
    outlines = None
    if (
        is_outline_file(path)
        and len(images) == 1
        and images[0].size[0] * images[0].size[1] <= _LARGEST_MASK_PX
    ):
        try:
            outlines = read_outlines(path)
        except InputError:
            # It is no mask, then. Reading it as an image tells a sound file from a damaged one.
            if not images[0].problem:
                with open_channel(found.images[0], 1) as channel:
                    channel.read(plane=channel.planes - 1)
    return Inspection(path, tuple(images), outlines, tuple(problems))


def _image_json(info: ImageInfo) -> dict[str, Any]:
    return {
        "name": info.name,
        "axes": info.axes,
        "shape": list(info.shape),
        "dtype": info.dtype,
        "pixel_size_um": info.pixel_size_um,
        "channels": list(info.channels),
        "z_step_um": info.z_step_um,
        "significant_bits": info.significant_bits,
    }


def _objects_json(outlines: Outlines) -> list[dict[str, Any]]:
    areas = [
        {
            "name": o.name,
            "kind": o.kind,
            "pixels": o.pixels.area_px,
            "class": o.classification,
            "region": o.is_region,
        }
        for o in outlines.objects
    ]
    points = [
        {"name": p.name, "kind": "point", "pixels": 0, "class": p.classification, "x": p.x_px, "y": p.y_px}
        for p in outlines.points
    ]
    return areas + points
