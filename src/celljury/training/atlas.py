"""The annotated images in the form that crops are cut from, on the device that trains."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from celljury.training.targets import FOREGROUND, IMAGE, WEIGHT, blanks

_SPOTS = 4096
_NOISE_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class Atlas:
    """All images in one table, shared by the members. The blanks follow the annotated images."""

    table: Tensor
    """A pixel's four float16 values, as one int64, so that a crop is a single gather."""
    layout: Tensor
    """(3, images): where each image starts in the table, its height and its width."""
    noise: Tensor
    """Standard normal values. Taking a stretch of them is quicker than drawing new ones."""
    widths: np.ndarray
    spots: np.ndarray
    """(2, images, n): flat positions drawn from each image's cells (0) and from all its usable pixels (1)."""
    shares: np.ndarray
    """(2, images): how often each image is drawn for either kind of spot."""
    annotated: int

    @classmethod
    def of(cls, images: Sequence[np.ndarray], device: torch.device) -> Atlas:
        """From the `planes` of each annotated image."""
        every, random = [*images, *blanks()], np.random.default_rng(0)
        spots, shares = np.zeros((2, len(every), _SPOTS), np.int64), np.zeros((2, len(every)))
        for number, image in enumerate(every):
            usable = image[..., WEIGHT] > 0
            for kind, where in enumerate(
                map(np.flatnonzero, (usable & (image[..., FOREGROUND] > 0), usable))
            ):
                if len(where):
                    spots[kind, number], shares[kind, number] = random.choice(where, _SPOTS), len(where)
            if number < len(images):
                _add_lookalikes(spots[1, number], image, random)
        shares[0] = np.sqrt(shares[0])  # Between equal weight for images and equal weight for cells.
        heights, widths = np.transpose([image.shape[:2] for image in every])
        table, layout, noise = (
            torch.from_numpy(values).to(device)
            for values in (
                np.concatenate([image.view(np.int64).ravel() for image in every]),
                np.stack([np.cumsum(heights * widths) - heights * widths, heights, widths]),
                random.standard_normal(_NOISE_VALUES, np.float32),
            )
        )
        return cls(table, layout, noise, widths, spots, shares, len(images))

    @property
    def device(self) -> torch.device:
        return self.table.device


def _add_lookalikes(spots: np.ndarray, image: np.ndarray, random: np.random.Generator) -> None:
    """Put half of the spots on bright things that nobody marked. They are rare, and the easiest to mistake."""
    smooth = cv2.blur(image[..., IMAGE].astype(np.float32), (5, 5))
    bright = smooth - cv2.morphologyEx(smooth, cv2.MORPH_OPEN, np.ones((25, 25), np.uint8))
    unmarked = (image[..., WEIGHT] > 0) & (
        cv2.dilate(image[..., FOREGROUND].astype(np.float32), np.ones((9, 9))) == 0
    )
    chances = np.cumsum(np.minimum(bright, 3) ** 4 * unmarked, dtype=float)
    if chances[-1] > 0:
        spots[::2] = np.searchsorted(chances, random.random(len(spots[::2])) * chances[-1])
