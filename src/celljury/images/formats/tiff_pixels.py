"""Reading a window of one TIFF plane, touching only the rows, strips or tiles under it."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import product

import numpy as np
from tifffile import TiffFrame, TiffPage, TiffPageSeries

from celljury.core.errors import InputError
from celljury.core.limits import DAMAGED_REMEDY, MAX_ARRAY_PX, check_array
from celljury.images.scene import Index

_CACHE_BYTES = 2**27
"""Holds the full-width strips under one row of windows of a slide, so that each is decoded once."""


class TiffPixels:
    """The pixels of one series. `read` takes an index into the series' shape."""

    def __init__(self, series: TiffPageSeries) -> None:
        self._series, self._page = series, series.keyframe
        self._file = self._page.parent.filehandle
        self._offset = None if series.is_multifile else series.dataoffset
        self._outer = len(series.shape) - len(self._page.shape)
        self._by_page = series.shape[self._outer :] == self._page.shape and self._page.imagedepth == 1
        self.streams = self._by_page and (
            self._offset is not None or math.prod(self._page.chunks) <= MAX_ARRAY_PX
        )
        if self._offset is not None:
            self._check_within(self._page, self._offset + series.nbytes)
        elif (last := series[len(series) - 1]) is not None:
            self._check_page(last)

    def read(self, index: Index) -> np.ndarray:
        outer, inner = index[: self._outer], index[self._outer :]
        at = dict(zip(self._page.axes, inner, strict=False))
        rows, columns = at.get("Y"), at.get("X")
        steps = [step for step in outer if isinstance(step, int)]
        if not (
            self._by_page
            and len(steps) == len(outer)
            and isinstance(rows, slice)
            and isinstance(columns, slice)
        ):
            return self._everything[index].copy()
        number = int(np.ravel_multi_index(steps, self._series.shape[: self._outer])) if steps else 0
        whole = (rows.stop - rows.start, columns.stop - columns.start) == self._page.shaped[2:4]
        if self._offset is not None:
            return self._uncompressed(self._offset + number * self._page.nbytes, inner, whole)
        page = self._series[number]
        assert page is not None
        self._check_page(page)
        if page.parent.filehandle.closed:
            page.parent.filehandle.open()
        try:
            if whole and self._page.shaped[0] == 1:
                return page.asarray().reshape(self._page.shape)[inner]
            return self._window(number, rows, columns, at.get("S", 0))
        finally:
            if self._series.is_multifile:  # A set may have more files than can be open at once.
                page.parent.filehandle.close()

    def forget(self) -> None:
        vars(self).pop("_everything", None)
        if decode := vars(self).pop("_segment", None):
            decode.cache_clear()

    @cached_property
    def _everything(self) -> np.ndarray:
        """For arrays whose pages are not their planes, such as one saved with its channels last."""
        check_array(self._file.path, self._series.shape)
        return self._series.asarray()

    def _uncompressed(self, offset: int, inner: Index, whole: bool) -> np.ndarray:
        stored = self._page.parent.byteorder + self._series.dtype.char
        if whole and self._page.shaped[0] == 1:
            self._file.seek(offset)
            return self._file.read_array(stored, self._page.size).reshape(self._page.shape)[inner]
        # Mapped anew for each window, so that a slide's pages do not pile up in the process's memory.
        return np.array(np.memmap(self._file.path, stored, "r", offset, self._page.shape)[inner])

    def _window(self, number: int, rows: slice, columns: slice, sample: int | slice) -> np.ndarray:
        key = self._page
        separate, _, height, width, together = key.shaped
        step_y, step_x = (key.tilelength, key.tilewidth) if key.is_tiled else (key.rowsperstrip, width)
        down, across = -(-height // step_y), -(-width // step_x)
        layers = range(separate) if isinstance(sample, slice) or separate == 1 else [sample]
        window = np.zeros(
            (len(layers), rows.stop - rows.start, columns.stop - columns.start, together), key.dtype
        )
        for (i, layer), y, x in product(
            enumerate(layers),
            range(rows.start // step_y * step_y, rows.stop, step_y),
            range(columns.start // step_x * step_x, columns.stop, step_x),
        ):
            segment = self._segment(number, (layer * down + y // step_y) * across + x // step_x)
            if segment is not None:
                top, left = max(rows.start, y), max(columns.start, x)
                part = segment[0, top - y : rows.stop - y, left - x : columns.stop - x]
                window[i, top - rows.start :, left - columns.start :][: len(part), : part.shape[1]] = part
        if separate == 1:
            return window[0, :, :, sample]
        return window[..., 0] if isinstance(sample, slice) else window[0, :, :, 0]

    @cached_property
    def _segment(self) -> Callable[[int, int], np.ndarray | None]:
        """Decodes a page's strip or tile; None for one that the file leaves out as empty."""

        @lru_cache(max(1, _CACHE_BYTES // (math.prod(self._page.chunks) * self._series.dtype.itemsize)))
        def decode(number: int, index: int) -> np.ndarray | None:
            page = self._series[number]
            assert page is not None
            if not page.databytecounts[index]:
                return None
            page.parent.filehandle.seek(page.dataoffsets[index])
            stored = page.parent.filehandle.read(page.databytecounts[index])
            return self._page.decode(stored, index, jpegtables=page.jpegtables)[0]

        return decode

    def _check_page(self, page: TiffPage | TiffFrame) -> None:
        if len(page.dataoffsets) < math.prod(self._page.chunked):
            raise self._truncated(page)
        self._check_within(page, page.dataoffsets[-1] + page.databytecounts[-1])

    def _check_within(self, page: TiffPage | TiffFrame, end: int) -> None:
        if end > page.parent.filehandle.size:
            raise self._truncated(page)

    def _truncated(self, page: TiffPage | TiffFrame) -> InputError:
        return InputError(
            page.parent.filehandle.path,
            "It is truncated: it holds less than its header promises.",
            DAMAGED_REMEDY,
        )
