"""The one form in which every file format hands over an image."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

Index = tuple[int | slice, ...]
Refusal = tuple[str, str]
"""A cause and a remedy."""

RGB = ("red", "green", "blue", "alpha")
UNSTITCHED: Refusal = (
    "It is a mosaic whose tiles were not stitched, so cells in their overlap would count twice.",
    "Stitch it in the microscope's software, and use the stitched image.",
)

_UM_PER_UNIT = {
    unit: size_um
    for size_um, units in {
        1e-6: "pm picometer",
        1e-4: "å angstrom",
        1e-3: "nm nanometer nanometre",
        1.0: r"um μm \u00b5m \u03bcm micron micrometer micrometre",
        1e3: "mm millimeter millimetre",
        1e4: "cm centimeter centimetre",
        25_400.0: "in inch inche",
        1e6: "m meter metre",
    }.items()
    for unit in units.split()
}


@dataclass(frozen=True)
class Scene:
    """One image of an open file.

    `axes` has a letter per entry of `shape`: Y and X; Z for planes; C for channels; S for the samples of a
    colour pixel; T for time; E for wavelength; M for tiles; P for positions; Q where the file does not say.

    `read` takes a slice for Y and X, a number or a slice for S, and a number for every other axis. It returns
    an array that the caller may keep and change. `streams` says that it decodes only what it is asked for.
    `forget` drops the pixels that it has kept for later reads, since the file may stay open for other scenes.
    """

    axes: str
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[Index], np.ndarray]
    name: str = ""
    size_x_um: float | None = None
    size_y_um: float | None = None
    z_step_um: float | None = None
    channels: tuple[str | None, ...] = ()
    colours: tuple[str, ...] = RGB
    significant_bits: int | None = None
    streams: bool = False
    other_files: tuple[Path, ...] = ()
    refusal: Refusal | None = None
    forget: Callable[[], None] = lambda: None

    def length(self, axis: str) -> int:
        return self.shape[self.axes.index(axis)] if axis in self.axes else 1


def micrometres(length: float | str | None, unit: str | None) -> float | None:
    """A length in µm; None unless it is positive and its unit is a unit of length."""
    factor = _UM_PER_UNIT.get((unit or "").strip().casefold().removesuffix("s"))
    if factor is None or not length or not 0 < float(length) < math.inf:
        return None
    return float(f"{float(length) * factor:.12g}")


def split(scene: Scene, axis: str, word: str) -> list[Scene]:
    """One scene per step along `axis`, named by `word` and its number."""
    if scene.length(axis) == 1:
        return [scene]
    at = scene.axes.index(axis)

    def read(step: int, index: Index) -> np.ndarray:
        return scene.read((*index[:at], step, *index[at:]))

    return [
        replace(
            scene,
            axes=scene.axes.replace(axis, "", 1),
            shape=scene.shape[:at] + scene.shape[at + 1 :],
            read=partial(read, step),
            name=f"{scene.name}_{word}{step + 1}".lstrip("_"),
        )
        for step in range(scene.shape[at])
    ]
