"""Pixels for looking at: tiles at any magnification, thumbnails, and one brightness for the whole study."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import cv2
import numpy as np

from celljury.core.box import Box, Shape, tiles
from celljury.core.errors import InputError, Problem, collecting
from celljury.images import ImageRef, choose_channel, describe, open_channel
from celljury.report.pictures import display_range, jpeg, overlay
from celljury.study.folder import Study
from celljury.workflow.interactive.blind import code_of, image_of, marker_named, shuffled

TILE_PX = 512
MAX_LEVEL = 4
_WHOLE_PX = 2**24
"""An image up to this size is read in one piece and kept."""
_READ_PX, _SAMPLE_PX, _THUMBNAIL_PX = 2048, 1024, 160
_RANGE_IMAGES = 6


@dataclass(frozen=True)
class Source:
    """One channel of an image as it is now. A file that changes becomes another source."""

    ref: ImageRef
    channel: str | None
    changed_ns: int

    @classmethod
    def of(cls, ref: ImageRef, channel: str | None) -> Source:
        return cls(ref, channel, ref.path.stat().st_mtime_ns)

    @property
    def shape(self) -> Shape:
        return _shape(self)

    def read(self, box: Box) -> np.ndarray:
        return _whole(self)[box.slices] if self.shape[0] * self.shape[1] <= _WHOLE_PX else self._window(box)

    def middle(self) -> np.ndarray:
        return self._window(Box.middle(self.shape, _SAMPLE_PX))

    def _window(self, box: Box) -> np.ndarray:
        with open_channel(self.ref, self.channel) as channel:
            return channel.read(box)


@dataclass(frozen=True)
class Layer:
    """A channel, with the values that are shown as black and as white."""

    name: str
    channel: str | None
    black: float
    white: float


@dataclass(frozen=True)
class View:
    """What a viewer must know of an image. The marker's own channel is the first layer."""

    width_px: int
    height_px: int
    pixel_size_um: float | None
    layers: list[Layer]
    tile_px: int = TILE_PX
    max_level: int = MAX_LEVEL


def view_image(study: Study, marker: str, code: str) -> View:
    ref, own = image_of(study, code), marker_named(study, marker).settings.channel
    info = describe(ref)
    index, colour = choose_channel(info, own)
    shown = index if "C" in info.axes else colour
    # Channels go by number, since their names can hold those of files or treatments.
    others = [str(n + 1) for n in range(len(info.channels)) if shown is not None and n != shown]
    layers = [Layer(marker, own, *shared_range(study, ref, own))]
    for channel in others:
        with collecting(list[Problem]()):
            layers.append(Layer(f"Channel {channel}", channel, *shared_range(study, ref, channel)))
    size_um = study.pixel_sizes_um.get(ref.name) or study.settings.pixel_size_um or info.pixel_size_um
    return View(info.size[1], info.size[0], size_um, layers)


def shared_range(study: Study, ref: ImageRef, channel: str | None) -> tuple[float, float]:
    """The same for all images of a bit depth: stretching an empty image on its own turns noise into cells."""
    own = _sample(Source.of(ref, channel))
    alike = []
    for other in islice(shuffled(study), _RANGE_IMAGES):
        with collecting(list[Problem]()):
            alike += [sample for sample in [_sample(Source.of(other, channel))] if sample.dtype == own.dtype]
    return display_range(alike or [own])


def image_tile(
    study: Study, code: str, level: int, row: int, column: int, channel: str | None = None
) -> np.ndarray:
    return tile(Source.of(image_of(study, code), channel), level, row, column)


@lru_cache(256)
def tile(source: Source, level: int, row: int, column: int) -> np.ndarray:
    """The file's values, averaged over squares of 2 ** `level` pixels. Only a part is in memory at a time."""
    step = 2 ** min(max(level, 0), MAX_LEVEL)
    side = TILE_PX * step
    box = Box(row * side, column * side, (row + 1) * side, (column + 1) * side).within(
        Box.whole(source.shape)
    )
    if 0 in box.shape:
        raise InputError("This image", "It has changed its size.", "Reload the page.")
    values = np.empty([-(-length // step) for length in box.shape], np.float32)
    for part in tiles(box.shape, _READ_PX):
        pixels = source.read(part.relative_to(Box(-box.top, -box.left, 0, 0)))
        target = values[Box(*(-(-edge // step) for edge in part)).slices]
        padded = np.pad(pixels.astype(np.float32), [(0, -length % step) for length in pixels.shape], "edge")
        target[:] = cv2.resize(padded, target.shape[::-1], interpolation=cv2.INTER_AREA)
    return np.rint(values).astype(pixels.dtype) if pixels.dtype in (np.uint8, np.uint16) else values


def thumbnail(study: Study, image: str, channel: str | None = None) -> bytes:
    """A JPEG of an image, or of the middle of a large one."""
    ref = image_of(study, code_of(image))
    pixels = Source.of(ref, channel).middle()
    return jpeg(overlay(pixels, shared_range(study, ref, channel), [], _THUMBNAIL_PX / max(pixels.shape)))


@lru_cache(1024)
def _shape(source: Source) -> Shape:
    return describe(source.ref).size


@lru_cache(8)
def _whole(source: Source) -> np.ndarray:
    with open_channel(source.ref, source.channel) as channel:
        return channel.read()


@lru_cache(64)
def _sample(source: Source) -> np.ndarray:
    return source.middle()[::2, ::2].copy()
