"""From probability maps to cells."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from celljury.objects.cells import Cells
from celljury.objects.labels import components, split

_CORE = 0.35
LOWEST_PEAK = 0.5
"""No threshold makes a cell of a lower peak."""
PEAK_RADIUS_PX = 6
"""At the networks' scale; a little less than a cell's radius."""


@dataclass(frozen=True, eq=False)
class Candidates:
    cells: Cells
    peak: np.ndarray

    def above(self, threshold: float) -> Cells:
        return self.cells.select(self.peak > threshold)


def half_peak_candidates(maps: np.ndarray, lowest: float, min_area_px: float, zoom: float) -> Candidates:
    """Cells from uint8 maps of foreground and cores, if they reach the probability `lowest`.

    Whether there is a cell and where it ends are separate questions. A fixed cut answers both at once, and
    shrinks each doubtful cell to a speck. Here a cell ends where the probability falls to half of its peak
    nearby, and touching cells are divided between their cores.
    """
    probability, core = maps
    side = 2 * round(PEAK_RADIUS_PX / zoom) + 1
    nearby_peak = cv2.dilate(probability, np.ones((side, side), np.uint8))
    foreground = (probability > nearby_peak // 2) & (nearby_peak > round(255 * LOWEST_PEAK))
    labels = split(foreground, components(core > round(255 * _CORE)), min_area_px)
    return _candidates(labels, probability, lowest, min_area_px)


def plain_candidates(maps: np.ndarray, threshold: float, min_area_px: float) -> Candidates:
    """The connected parts above a fixed probability: the published way, and the one for areas."""
    return _candidates(components(maps[0] > 255 * threshold), maps[0], threshold, min_area_px)


def _candidates(labels: np.ndarray, probability: np.ndarray, lowest: float, min_area_px: float) -> Candidates:
    cells = Cells.from_labels(labels).in_reading_order()
    peak = np.zeros(len(cells), np.uint8)
    np.maximum.at(peak, cells.cell, probability.ravel()[cells.index])
    keep = (cells.sizes_px >= min_area_px) & (peak / 255 > lowest)
    return Candidates(cells.select(keep), peak[keep] / 255)
