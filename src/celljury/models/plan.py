"""What training derives from the annotated images, and prediction needs to treat new images alike."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

Kind = Literal["cells", "area"]
"""Whether a marker shows cells to count, or an area to count them in."""

STANDARD_DIAMETER_PX = 11.5
USUAL_THRESHOLD = 0.62
_ACCEPTED_DIAMETERS_PX = (9.5, 17.5)
_AREA_ZOOM = 0.25
_ZOOMS = sorted(
    {Fraction(a, b) for a in range(1, 9) for b in range(1, 9)} | {Fraction(1, b) for b in range(9, 33)}
)
ZOOM_RANGE = (float(_ZOOMS[0]), float(_ZOOMS[-1]))


class Plan(BaseModel):
    """Sizes are in pixels of the training images."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    kind: Kind = "cells"
    min_area_px: float = Field(ge=0)
    cell_diameter_px: float = Field(gt=0)
    zoom: float = Field(ge=ZOOM_RANGE[0], le=ZOOM_RANGE[1])
    """The magnification at which the networks see the training images."""
    pixel_size_um: float | None = Field(default=None, gt=0)
    intensity_range: tuple[float, float]
    """The median background and the median cell of the training images, in their own values. For the reader."""
    threshold: float = Field(default=USUAL_THRESHOLD, ge=USUAL_THRESHOLD, le=0.85)
    """The probability that a cell must reach somewhere, if touching cells are told apart."""

    def coarseness(self, pixel_size_um: float | None) -> float:
        """How many training pixels one pixel of an image spans; 1 unless both sizes are known."""
        return pixel_size_um / self.pixel_size_um if pixel_size_um and self.pixel_size_um else 1.0

    def zoom_for(self, pixel_size_um: float | None) -> Fraction:
        """A ratio of small integers, so that windows of a large image can be resampled on one grid."""
        return _nearest_zoom(self.zoom * self.coarseness(pixel_size_um))

    def typical_area_for(self, pixel_size_um: float | None) -> float:
        return math.pi / 4 * (self.cell_diameter_px / self.coarseness(pixel_size_um)) ** 2

    def min_area_for(self, pixel_size_um: float | None) -> float:
        return self.min_area_px / self.coarseness(pixel_size_um) ** 2


@lru_cache(64)
def _nearest_zoom(wanted: float) -> Fraction:
    return min(_ZOOMS, key=lambda zoom: abs(math.log(zoom / wanted)))


def derive_plan(
    areas_px: np.ndarray,
    min_area_px: float,
    pixel_size_um: float | None,
    intensities: Sequence[tuple[float, float]],
    *,
    kind: Kind = "cells",
    rescale: bool = True,
    threshold: float,
) -> Plan:
    """Plan from the areas of the consensus cells, and each image's background and cell intensity."""
    diameter = 2 * math.sqrt(np.median(areas_px) / math.pi)
    zoom = 1.0
    if kind == "area":
        zoom = _AREA_ZOOM
    elif rescale and not _ACCEPTED_DIAMETERS_PX[0] <= diameter <= _ACCEPTED_DIAMETERS_PX[1]:
        zoom = float(np.clip(STANDARD_DIAMETER_PX / diameter, *ZOOM_RANGE))
    background, cell = np.median(intensities, axis=0)
    return Plan(
        kind=kind,
        min_area_px=min_area_px,
        cell_diameter_px=round(diameter, 2),
        zoom=round(zoom, 5),
        pixel_size_um=pixel_size_um,
        intensity_range=(background, cell),
        threshold=threshold,
    )
