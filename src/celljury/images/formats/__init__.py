"""One module per file format. Each has `scenes(path, stack)`, and is imported when its format is met."""

from __future__ import annotations

from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from celljury.core.errors import InputError
from celljury.core.limits import DAMAGED_REMEDY, decoding
from celljury.images.scene import Scene


class Format(NamedTuple):
    module: str
    kind: str
    single_scene: bool = False
    pythons: str = ""
    """The versions that its library comes with, if that is not all of them."""


_ZARR = Format("ome_zarr", "OME-Zarr")
_FORMATS = {
    **dict.fromkeys((".tif", ".tiff", ".btf", ".tf8", ".qptiff", ".svs"), Format("tiff", "a TIFF file")),
    ".ome": Format("tiff", "the companion of an OME-TIFF"),
    ".lsm": Format("tiff", "an LSM file"),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp"), Format("picture", "a PNG, JPEG or BMP file", True)),
    ".zarr": _ZARR,
    ".czi": Format("czi", "a CZI file", pythons="3.11 to 3.13"),
    ".nd2": Format("nd2", "an ND2 file"),
    ".lif": Format("lif", "a LIF file"),
    ".oib": Format("oif", "an OIB file"),
    ".oif": Format("oif", "an OIF file"),
    ".oir": Format("oir", "an OIR file", pythons="3.12 or later"),
}


def format_of(path: Path) -> Format | None:
    return _FORMATS.get(path.suffix.lower()) or (_ZARR if path.is_dir() else None)


def kind_of(path: Path) -> str:
    """What the file should be, for messages."""
    form = format_of(path)
    return form.kind if form else "an image"


def open_scenes(path: Path, stack: ExitStack) -> list[Scene]:
    """The images in a file, which can be read until `stack` closes."""
    form = format_of(path)
    if form is None:
        raise unknown_format(path)
    try:
        module = import_module(f"{__name__}.{form.module}")
    except ModuleNotFoundError as error:
        if not form.pythons:
            raise
        raise InputError(
            path,
            f"Reading {form.kind} takes {error.name}, which celljury installs only with Python {form.pythons}.",
            "Install celljury with such a Python, or export the image as OME-TIFF.",
        ) from None
    with decoding(path, form.kind):
        scenes = module.scenes(path, stack)
    if not scenes:
        raise InputError(path, "It holds no image; it may be truncated.", DAMAGED_REMEDY)
    return scenes


def unknown_format(path: Path) -> InputError:
    return InputError(
        path,
        f"celljury does not read images of the type '{path.suffix or path.name}'.",
        "Open it in Fiji or QuPath, and save it as TIFF or OME-TIFF.",
    )
