"""Sets of pixels stored as runs, so that a region of a whole slide costs only its perimeter."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from celljury.core.box import Box


@dataclass(frozen=True, eq=False)
class PixelSet:
    """Run `i` covers columns `starts[i]` to `stops[i]` (excluded) of row `rows[i]`.

    Runs are int64, not empty, do not overlap, and are sorted by row and then by start.
    """

    rows: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    @classmethod
    def from_mask(cls, mask: np.ndarray, top: int = 0, left: int = 0) -> PixelSet:
        """The non-zero pixels of a 2-D array whose corner lies at (`top`, `left`)."""
        edges = np.diff(mask.astype(bool, copy=False), axis=1, prepend=False, append=False)
        rows, columns = np.divmod(np.flatnonzero(edges), mask.shape[1] + 1)
        return cls(rows[::2] + top, columns[::2] + left, columns[1::2] + left)

    @classmethod
    def from_indices(cls, index: np.ndarray, width: int) -> PixelSet:
        """From ascending flat positions in an image of `width` columns."""
        first = np.flatnonzero((np.diff(index, prepend=-2) != 1) | (index % width == 0))
        rows, starts = np.divmod(index[first], width)
        return cls(rows, starts, starts + np.diff(first, append=len(index)))

    @classmethod
    def union(cls, sets: Sequence[PixelSet]) -> PixelSet:
        starts = np.sort(np.concatenate([np.zeros(0, np.int64), *((s.rows << 32) + s.starts for s in sets)]))
        stops = np.sort(np.concatenate([np.zeros(0, np.int64), *((s.rows << 32) + s.stops for s in sets)]))
        gap = starts[1:] > stops[:-1]
        starts, stops = np.append(starts[:1], starts[1:][gap]), np.append(stops[:-1][gap], stops[-1:])
        return cls(starts >> 32, starts & 0xFFFFFFFF, stops & 0xFFFFFFFF)

    @property
    def area_px(self) -> int:
        return int((self.stops - self.starts).sum())

    @property
    def box(self) -> Box:
        if not len(self.rows):
            return Box(0, 0, 0, 0)
        return Box(int(self.rows[0]), int(self.starts.min()), int(self.rows[-1]) + 1, int(self.stops.max()))

    def within(self, box: Box) -> PixelSet:
        """The part that lies inside `box`."""
        first, last = np.searchsorted(self.rows, [box.top, box.bottom])
        starts = np.maximum(self.starts[first:last], box.left)
        stops = np.minimum(self.stops[first:last], box.right)
        keep = stops > starts
        return PixelSet(self.rows[first:last][keep], starts[keep], stops[keep])

    def without(self, other: PixelSet) -> PixelSet:
        """The pixels that are not in `other`."""
        ends = [(own.rows << 32) + end for own in (self, other) for end in (own.starts, own.stops)]
        rows, columns = np.divmod(np.unique(np.concatenate(ends)), 1 << 32)
        kept = np.flatnonzero(self.contains(rows, columns) & ~other.contains(rows, columns))
        return PixelSet(rows[kept], columns[kept], columns[kept + 1])

    def indices(self) -> tuple[np.ndarray, np.ndarray]:
        """Row and column of every pixel."""
        lengths = self.stops - self.starts
        before = np.cumsum(lengths) - lengths
        return np.repeat(self.rows, lengths), np.arange(lengths.sum()) + np.repeat(
            self.starts - before, lengths
        )

    def mask(self, box: Box) -> np.ndarray:
        """A boolean picture of `box`."""
        part = self.within(box)
        steps = np.zeros((box.shape[0], box.shape[1] + 1), np.int8)
        steps[part.rows - box.top, part.starts - box.left] += 1
        steps[part.rows - box.top, part.stops - box.left] -= 1
        return np.cumsum(steps, axis=1, dtype=np.int8)[:, :-1] > 0

    def contains(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Whether each of the given pixels (integer indices) is in the set."""
        if not len(self.rows):
            return np.zeros(len(rows), bool)
        wanted = (rows.astype(np.int64) << 32) + columns
        run = np.searchsorted((self.rows << 32) + self.starts, wanted, side="right") - 1
        return (run >= 0) & (self.rows[run] == rows) & (columns < self.stops[run])


@dataclass(frozen=True)
class Region:
    """A named part of an image. Regions may overlap, nest or have several parts."""

    name: str
    pixels: PixelSet
