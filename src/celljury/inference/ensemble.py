"""An ensemble, ready to find cells."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from celljury.core.box import Box, Shape
from celljury.inference import decode
from celljury.inference.confidence import evidence
from celljury.inference.levels import Levels, measure_levels
from celljury.inference.maps import Read, Spread, probability_maps
from celljury.inference.runtime import Runner, onnx_runner
from celljury.models.architecture import Architecture
from celljury.models.plan import Plan
from celljury.models.store import Model
from celljury.objects.cells import Cells

_PLAIN_CUT = 0.5
_PEAK_SHIFT, _PLAIN_SHIFT = 0.12, 0.15
"""How much stricter and looser the thresholds are that check a conclusion's robustness."""


@dataclass(frozen=True, eq=False)
class Detection:
    """The cells of one image, or of one window."""

    cells: Cells
    evidence: np.ndarray
    """For each cell, what `confidence` is computed from."""
    disagreement_map: np.ndarray
    """Twice the standard deviation of the members' probabilities, as 0 to 255."""
    variants: dict[str, Cells]
    """What each member alone finds, and what a stricter and a looser threshold find."""
    probability_map: np.ndarray
    """The members' mean probability, as 0 to 255."""

    @property
    def disagreement(self) -> np.ndarray:
        """Each cell's mean of the disagreement map, from 0 to 1."""
        return self.cells.means(self.disagreement_map.ravel()[self.cells.index]) / 255


@dataclass(frozen=True, eq=False)
class Ensemble:
    architecture: Architecture
    plan: Plan
    runners: Sequence[Runner]

    @classmethod
    def of(cls, model: Model) -> Ensemble:
        card = model.card
        return cls(
            card.architecture,
            card.plan,
            [onnx_runner(card.architecture, weights) for weights in model.weights],
        )

    def levels(self, samples: Iterable[np.ndarray], pixel_size_um: float | None) -> Levels:
        return measure_levels(samples, float(self.plan.zoom_for(pixel_size_um)))

    def maps(
        self,
        read: Read,
        shape: Shape,
        window: Box,
        levels: Levels,
        pixel_size_um: float | None,
        *,
        tile_px: int | None = None,
        spread: Spread = map,
    ) -> np.ndarray:
        """Uint8 probabilities (members, channels, rows, columns) of a window of an image."""
        return probability_maps(
            read,
            shape,
            window,
            levels=levels,
            zoom=self.plan.zoom_for(pixel_size_um),
            architecture=self.architecture,
            runners=self.runners,
            tile_px=tile_px,
            spread=spread,
        )

    def find(
        self,
        pixels: np.ndarray,
        pixel_size_um: float | None = None,
        *,
        levels: Levels | None = None,
        variants: bool = False,
        tile_px: int | None = None,
        spread: Spread = map,
    ) -> Detection:
        """Find the cells of an image that is in memory."""
        levels = levels or self.levels([pixels], pixel_size_um)
        whole = Box.whole(pixels.shape)
        maps = self.maps(
            lambda box: pixels[box.slices],
            whole.shape,
            whole,
            levels,
            pixel_size_um,
            tile_px=tile_px,
            spread=spread,
        )
        return self.detect(maps, pixel_size_um, variants=variants)

    def detect(self, maps: np.ndarray, pixel_size_um: float | None, *, variants: bool = False) -> Detection:
        """Average the members' maps, and decode them."""
        members = len(maps)
        mean = ((maps.sum(axis=0, dtype=np.uint16) + members // 2) // members).astype(np.uint8)
        usual, shift = (self.plan.threshold, _PEAK_SHIFT) if self.divides else (_PLAIN_CUT, _PLAIN_SHIFT)
        cuts = [usual, usual + shift, usual - shift] if variants else [usual]
        cells, *others = self._decode(mean, cuts, pixel_size_um)
        found = dict(zip(("stricter threshold", "looser threshold"), others, strict=False))
        if variants and members > 1:
            found |= {
                f"member {n}": self._decode(own, cuts[:1], pixel_size_um)[0] for n, own in enumerate(maps, 1)
            }
        probability = cells.means(mean[0].ravel()[cells.index]) / 255
        return Detection(
            cells,
            self.evidence(cells.sizes_px, probability, pixel_size_um),
            _disagreement(maps[:, 0]),
            found,
            mean[0],
        )

    def evidence(
        self, areas_px: np.ndarray, probability: np.ndarray, pixel_size_um: float | None
    ) -> np.ndarray:
        """What `confidence` is computed from, given each cell's mean probability from 0 to 1."""
        return evidence(probability, areas_px / self.plan.typical_area_for(pixel_size_um))

    @property
    def divides(self) -> bool:
        """Whether touching cells are told apart. If not, an object is a connected part above a threshold."""
        return self.architecture.outputs == 2 and self.plan.kind == "cells"

    @property
    def faintest(self) -> int:
        """Map values up to this have no bearing on any cell: half of the lowest peak that counts."""
        return int(255 * decode.LOWEST_PEAK / 2)

    def decoding_reach_px(self, pixel_size_um: float | None) -> int:
        """Whether a pixel belongs to a cell depends on no map value that lies further away."""
        return (
            math.ceil((decode.PEAK_RADIUS_PX + 1) / self.plan.zoom_for(pixel_size_um)) if self.divides else 0
        )

    def _decode(self, maps: np.ndarray, thresholds: list[float], pixel_size_um: float | None) -> list[Cells]:
        min_area_px = self.plan.min_area_for(pixel_size_um)
        if not self.divides:
            return [decode.plain_candidates(maps, threshold, min_area_px).cells for threshold in thresholds]
        candidates = decode.half_peak_candidates(
            maps, min(thresholds), min_area_px, float(self.plan.zoom_for(pixel_size_um))
        )
        return [candidates.above(threshold) for threshold in thresholds]


def _disagreement(probabilities: np.ndarray) -> np.ndarray:
    result = np.zeros(probabilities.shape[1:], np.uint8)
    active = np.flatnonzero(probabilities.max(axis=0) > 8)
    values = np.stack([member.ravel()[active] for member in probabilities])
    result.ravel()[active] = 2 * values.std(axis=0, dtype=np.float32)
    return result
