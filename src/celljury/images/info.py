"""What an image's headers say, and whether cells can be counted in it."""

from __future__ import annotations

import math
import re
from contextlib import ExitStack
from dataclasses import dataclass, replace

from celljury.core.box import Shape
from celljury.core.errors import InputError, Problem
from celljury.core.limits import MAX_PLANES, MAX_SIDE_PX, check_array, check_limit
from celljury.images.find import ImageRef
from celljury.images.opened import borrow_scenes
from celljury.images.scene import UNSTITCHED, Refusal, Scene

_SQUARE_TOLERANCE = 0.01


@dataclass(frozen=True)
class ImageInfo:
    """`axes` and `shape` are in the file's order, without axes of length 1.

    `source` names the image in messages. `colours` is empty unless pixels are stored as colours; if the image
    has no channel axis besides, they are its `channels`. `problem` is why it cannot be counted, if it cannot.
    """

    name: str
    axes: str
    shape: tuple[int, ...]
    dtype: str
    pixel_size_um: float | None
    z_step_um: float | None
    channels: tuple[str, ...]
    significant_bits: int | None
    size: Shape
    planes: int
    source: str
    colours: tuple[str, ...]
    problem: Problem | None


def describe(ref: ImageRef) -> ImageInfo:
    """Read an image's headers. An image that cannot be counted, such as a time series, is described too."""
    with ExitStack() as stack:
        return open_scene(ref, stack)[1]


def open_scene(ref: ImageRef, stack: ExitStack) -> tuple[Scene, ImageInfo]:
    scenes = borrow_scenes(ref.path, stack)
    if ref.scene >= len(scenes):
        raise InputError(ref.path, "It changed while celljury was running.", "Run the command again.")
    scene = scenes[ref.scene]
    stack.callback(scene.forget)
    source = f"{ref.path} ({ref.name})" if len(scenes) > 1 else str(ref.path)
    if ref.axes:
        scene = _with_stated_axes(scene, ref.axes.upper(), source)
    size = scene.length("Y"), scene.length("X")
    check_limit(source, max(size), MAX_SIDE_PX, "pixels along one side")
    check_limit(source, math.prod(scene.shape) // max(1, math.prod(size)), MAX_PLANES, "planes")
    if not scene.streams:
        check_array(source, size)
    kept = [(axis, n) for axis, n in zip(scene.axes, scene.shape, strict=True) if n != 1 or axis in "YX"]
    colours = scene.colours[: scene.length("S")] if scene.length("S") > 1 else ()
    refusal = _refusal(scene, kept) or scene.refusal
    return scene, ImageInfo(
        name=ref.name,
        axes="".join(axis for axis, _ in kept),
        shape=tuple(int(n) for _, n in kept),
        dtype="uint8" if scene.dtype.kind == "b" else scene.dtype.name,
        pixel_size_um=_pixel_size_um(scene),
        z_step_um=scene.z_step_um if scene.length("Z") > 1 else None,
        channels=colours if colours and scene.length("C") == 1 else _channel_names(scene),
        significant_bits=scene.significant_bits,
        size=size,
        planes=scene.length("Z"),
        source=source,
        colours=colours,
        problem=Problem(source, *refusal) if refusal else None,
    )


def _with_stated_axes(scene: Scene, stated: str, source: str) -> Scene:
    if all(axis != "Q" or n == 1 for axis, n in zip(scene.axes, scene.shape, strict=True)):
        return scene
    lengths = [n for n in scene.shape if n > 1]
    if sorted(stated) not in map(sorted, ("ZYX", "CYX", "ZCYX")) or not (
        len(stated) == len(lengths) and stated.index("Y") < stated.index("X")
    ):
        raise InputError(
            source,
            f"The axes '{stated}' do not fit its shape, {' × '.join(map(str, lengths))}.",
            "Give one letter per axis: Y, then X, and Z for planes or C for channels.",
        )
    letters = iter(stated)
    return replace(scene, axes="".join(next(letters) if n > 1 else "Q" for n in scene.shape))


def _channel_names(scene: Scene) -> tuple[str, ...]:
    count = scene.length("C")
    names = scene.channels if len(scene.channels) == count else (None,) * count
    return tuple((name or "").strip() or f"channel {i}" for i, name in enumerate(names, 1))


def _pixel_size_um(scene: Scene) -> float | None:
    """For oblong pixels, the side of a square of the same area, so that areas and densities hold."""
    x, y = scene.size_x_um, scene.size_y_um
    if x and y and not math.isclose(x, y, rel_tol=_SQUARE_TOLERANCE):
        return math.sqrt(x * y)
    return x


def _refusal(scene: Scene, kept: list[tuple[str, int]]) -> Refusal | None:
    if 0 in scene.shape:
        return "It has no pixels.", "Leave it out."
    if scene.dtype.kind not in "buif":
        return f"Its pixels are {scene.dtype.name}, not intensities.", "Save the intensity image as TIFF."
    if scene.length("Z") > 1 and (
        1 in (scene.length("Y"), scene.length("X")) or re.search("Y.*Z.*X", scene.axes)
    ):
        return "It is an XZ scan, a vertical section, not XY planes.", "Use an XY image or a Z stack."
    if "Y" not in scene.axes or "X" not in scene.axes:
        return "It is a line or point scan, not XY planes.", "Use an XY image or a Z stack."
    others = {axis: n for axis, n in kept if axis not in "ZCYXS"}
    if "E" in others:
        return (
            f"It is a wavelength sweep (lambda scan) of {others['E']} steps.",
            "Unmix it into channels in the microscope's software.",
        )
    if "T" in others:
        return (
            f"It is a time series of {others['T']} frames.",
            "Save the frame to be counted as an image of its own. If the frames are really planes or "
            "channels, correct that in Fiji under Image > Properties.",
        )
    if "M" in others:
        return UNSTITCHED
    if "Q" in others:
        return (
            f"Its shape is {' × '.join(str(n) for _, n in kept)}, and it does not say whether the extra axis "
            "holds channels, planes or time points.",
            "Say which by setting axes, for example to CYX, YXC or ZYX; or state it in Fiji under "
            "Image > Properties and save the file.",
        )
    if others:
        return (
            f"It has axes that are neither planes nor channels ({', '.join(others)}).",
            "Process it into a plain image or Z stack in the microscope's software.",
        )
    return None
