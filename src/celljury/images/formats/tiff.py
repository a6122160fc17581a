"""The TIFF family: plain, ImageJ, OME (in one file or several) and Zeiss LSM."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from tifffile import PHOTOMETRIC, TiffFile, TiffPageSeries

from celljury.core.errors import InputError
from celljury.core.limits import DAMAGED_REMEDY, check_ome_planes
from celljury.images.formats.tiff_pixels import TiffPixels
from celljury.images.scene import RGB, Scene, micrometres, split

_SIDE_PICTURES = {"Thumbnail", "Label", "Macro", "Overview"}
_RESOLUTION_UNITS = {2: "inch", 3: "cm"}
_PRINT_PIXEL_UM = 20
"""Larger pixels, if stated per inch or centimetre, are a screen's or a printer's (under 1,270 dpi)."""


def scenes(path: Path, stack: ExitStack) -> list[Scene]:
    tif, ome, metadata_file = _open(path, stack)
    if not tif.pages:
        return []
    check_ome_planes(path, tif.ome_metadata)
    _check_complete(path, tif, ome)
    main = [s for s in tif.series if not s.keyframe.is_reduced and s.name not in _SIDE_PICTURES]
    found = []
    described = _ome_pixels(ome, tif.series) if ome is not None else {}
    for series in main or tif.series:
        scene = _scene(series)
        if ome is not None:
            scene = _with_ome(scene, series, described[id(series)], metadata_file)
        elif tif.is_lsm:
            scene = _with_lsm(scene, tif)
        else:
            scene = _with_imagej_or_tags(scene, series, tif.imagej_metadata or {})
        found += split(scene, "P", "position")
    return found


def _open(path: Path, stack: ExitStack) -> tuple[TiffFile, ElementTree.Element | None, Path]:
    """The TIFF, its OME metadata if it has any, and the file which holds that, maybe another of a set."""
    if path.suffix.lower() == ".ome":
        text = path.read_text(encoding="utf-8")
        ome = ElementTree.fromstring(text)
        member = _member(path, next(ome.iterfind(".//{*}UUID[@FileName]")).attrib["FileName"])
        return stack.enter_context(TiffFile(member, omexml=text)), ome, path
    tif = stack.enter_context(TiffFile(path))
    if not tif.pages or not tif.ome_metadata:
        return tif, None, path
    ome = ElementTree.fromstring(tif.ome_metadata)
    pointer = ome.find("{*}BinaryOnly")
    return (
        (tif, ome, path) if pointer is None else _open(_member(path, pointer.attrib["MetadataFile"]), stack)
    )


def _member(path: Path, name: str) -> Path:
    if not (path.parent / name).is_file():
        raise InputError(
            path,
            f"It is part of an OME-TIFF in several files, and {name} is missing.",
            "Put all files of the set into one folder, under their original names.",
        )
    return path.parent / name


def _check_complete(path: Path, tif: TiffFile, ome: ElementTree.Element | None) -> None:
    """tifffile falls back to the pages it finds, which would turn half a stack into a whole image."""
    if tif.series[0].kind not in ("generic", "uniform"):
        return

    def number_at(offset: int, layout: str) -> int:
        tif.filehandle.seek(offset)
        return struct.unpack(layout, tif.filehandle.read(struct.calcsize(layout)))[0]

    first = tif.pages.first
    lost_pages = number_at(tif.pages.next_page_offset or 0, tif.tiff.offsetformat) >= tif.filehandle.size - 2
    lost_metadata = not first.description and len(first.tags) < number_at(first.offset, tif.tiff.tagnoformat)
    if lost_pages or lost_metadata or ome is not None or tif.is_imagej or tif.is_shaped:
        raise InputError(path, "It is truncated: it holds less than its header promises.", DAMAGED_REMEDY)


def _scene(series: TiffPageSeries) -> Scene:
    page = series.keyframe
    axes = series.axes.replace("I", "Q")
    if series.kind == "mmstack":
        axes = axes.replace("R", "P")
    grey_with_alpha = page.samplesperpixel == 2 and any(page.extrasamples) and series.kind != "lsm"
    if (
        "C" not in axes
        and page.photometric not in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
        and not grey_with_alpha
    ):
        axes = axes.replace("S", "C")
    pixels = TiffPixels(series)
    return Scene(
        axes=axes,
        shape=series.shape,
        dtype=series.dtype,
        read=pixels.read,
        name=series.name,
        colours=("grey", "alpha") if grey_with_alpha else RGB,
        significant_bits=page.bitspersample if page.bitspersample % 8 else None,
        streams=pixels.streams,
        forget=pixels.forget,
    )


def _ome_pixels(ome: ElementTree.Element, every: Sequence[TiffPageSeries]) -> dict[int, ElementTree.Element]:
    """By the series' `id`. tifffile leaves out images whose files are absent; the others are then known by name."""
    images = ome.findall("{*}Image")
    named = {image.get("Name"): image for image in reversed(images)} if len(images) != len(every) else {}
    return {
        id(series): (named[series.name] if series.name in named else images[number]).findall("{*}Pixels")[0]
        for number, series in enumerate(every)
    }


def _with_ome(
    scene: Scene, series: TiffPageSeries, pixels: ElementTree.Element, metadata_file: Path
) -> Scene:
    x, y, z = (
        micrometres(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "um"))
        for axis in "XYZ"
    )
    pages = list(series)
    members = {page.parent.filehandle.name for page in pages if page is not None}
    missing = sum(page is None for page in pages)
    refusal = None
    if missing:
        named = {uuid.attrib["FileName"] for uuid in pixels.iterfind(".//{*}UUID[@FileName]")}
        absent = ", ".join(sorted(named - members)[:3]) if len(named) > 1 else ""
        refusal = (
            f"{missing} of its {len(pages)} planes are missing"
            + (f", for want of {absent}." if absent else ": it is truncated."),
            "Copy it again from its source, with all files of its set under their original names.",
        )
    return replace(
        scene,
        size_x_um=x,
        size_y_um=y,
        z_step_um=z,
        channels=tuple(c.get("Name") or c.get("Fluor") for c in pixels.iterfind("{*}Channel")),
        significant_bits=int(pixels.get("SignificantBits", 0)) or scene.significant_bits,
        other_files=(metadata_file, *(metadata_file.parent / name for name in sorted(members))),
        refusal=refusal,
    )


def _with_lsm(scene: Scene, tif: TiffFile) -> Scene:
    lsm = tif.lsm_metadata or {}
    x, y, z = (micrometres(lsm.get(f"VoxelSize{axis}"), "m") for axis in "XYZ")
    return replace(
        scene,
        axes=scene.axes.replace("C", "E") if lsm.get("SpectralScan") == 1 else scene.axes,
        size_x_um=x,
        size_y_um=y,
        z_step_um=z,
        channels=tuple(lsm.get("ChannelColors", {}).get("ColorNames", ())),
        significant_bits={1: 8, 2: 12}.get(lsm.get("DataType", 0)),
    )


def _with_imagej_or_tags(scene: Scene, series: TiffPageSeries, imagej: dict) -> Scene:
    tags = series.keyframe.tags
    unit = str(imagej.get("unit", _RESOLUTION_UNITS.get(tags.valueof("ResolutionUnit"), "")))

    def size_um(tag: str, unit: str) -> float | None:
        pixels, length = tags.valueof(tag, (0, 0))
        size = micrometres(length / pixels, unit) if pixels else None
        return None if size and size > _PRINT_PIXEL_UM and unit.startswith(("in", "cm")) else size

    labels = imagej.get("Labels", ())
    titles = [label.partition("\n")[0] for label in ([labels] if isinstance(labels, str) else labels)]
    return replace(
        scene,
        size_x_um=size_um("XResolution", unit),
        size_y_um=size_um("YResolution", str(imagej.get("yunit", unit))),
        z_step_um=micrometres(imagej.get("spacing"), str(imagej.get("zunit", unit))),
        # Bio-Formats labels slices by their position, as in "c:1/2 - file", which names no channel.
        channels=tuple(None if title.startswith("c:") else title for title in titles)
        if "C" in scene.axes
        else (),
    )
