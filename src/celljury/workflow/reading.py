"""Which pixels of an image file are meant."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import xxhash

from celljury.core.errors import InputError
from celljury.images import Channel, ImageRef, open_channel
from celljury.measure.cells import Geometry, Stack

if TYPE_CHECKING:  # a study brings in pandas, which prediction does without
    from celljury.study.folder import Marker, Study


@dataclass(frozen=True)
class Reading:
    """A pixel size given here replaces the file's; one given for the single image replaces both."""

    channel: int | str | None = None
    pixel_size_um: float | None = None
    stack: Stack = "max"
    plane_step: int = 1
    pixel_sizes_um: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.pixel_size_um is not None and not 0 < self.pixel_size_um < math.inf:
            raise InputError(
                "pixel size", f"{self.pixel_size_um} is not a size.", "Give the side of a pixel in µm."
            )
        if self.plane_step < 1 or (self.plane_step > 1 and self.stack != "planes"):
            raise InputError(
                "plane step",
                "It is a number from 1, for stacks that are counted plane by plane.",
                "Set stack to planes, or leave the step out.",
            )

    def of(self, name: str) -> Reading:
        """The same, for one image alone."""
        return Reading(
            self.channel, self.pixel_sizes_um.get(name, self.pixel_size_um), self.stack, self.plane_step
        )

    def open(self, ref: ImageRef) -> Channel:
        return open_channel(ref, self.channel)

    def geometry(self, channel: Channel) -> Geometry:
        pixel_size_um = self.of(channel.info.name).pixel_size_um or channel.pixel_size_um
        return Geometry(pixel_size_um, channel.info.z_step_um, self.stack, len(self.planes(channel)))

    def planes(self, channel: Channel) -> list[int | None]:
        """The planes to count; None is the maximum projection."""
        return [None] if self.stack == "max" else list(range(0, channel.planes, self.plane_step))


def reading_for(study: Study, marker: Marker) -> Reading:
    settings = study.settings
    stack = settings.stack if marker.settings.kind == "cells" else "max"
    return Reading(
        marker.settings.channel,
        settings.pixel_size_um,
        stack,
        settings.plane_step if stack != "max" else 1,
        study.pixel_sizes_um,
    )


def pixel_hash(pixels: np.ndarray) -> str:
    """Recognises an image under another name, file format, bit depth or offset."""
    values = pixels.astype(np.float32) - np.float32(pixels.min())
    values *= np.float32(254.98) / (values.max() or 1)
    return xxhash.xxh3_128_hexdigest(np.rint(values).astype(np.uint8).tobytes())
