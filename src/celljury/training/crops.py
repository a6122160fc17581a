"""Drawing augmented crops from the annotated images, on the device that trains."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from celljury.models.recipes import Recipe
from celljury.training.network import compress
from celljury.training.targets import FOREGROUND, IMAGE, WEIGHT, blanks

_NEAR_CELLS = 0.6
_BLANK = 0.06
_LOG_STRETCH, _OFFSET = 0.08, 0.1
_DIMMEST = 0.35
_WHITE_NOISE = 0.8
"""The standard deviation of noise that alone has the roughness which images are scaled to."""
_ELASTIC_GRID_PX, _ELASTIC_PX = 150, 10
_SPOTS = 4096


@dataclass(frozen=True, eq=False)
class Atlas:
    """All images in one table, shared by the members. The blanks follow the annotated images."""

    table: Tensor
    """A pixel's four float16 values, as one int64, so that a crop is a single gather."""
    offsets: np.ndarray
    shapes: np.ndarray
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
        shapes = np.array([image.shape[:2] for image in every])
        table = torch.from_numpy(np.concatenate([image.view(np.int64).ravel() for image in every])).to(device)
        return cls(table, np.cumsum([0, *shapes.prod(axis=1)]), shapes, spots, shares, len(images))


def draw(
    atlas: Atlas, images: Sequence[int], recipe: Recipe, random: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """A batch from the given images: the networks' input, and the four planes at the size of their output.

    Pixels are taken from the nearest position, not interpolated, which would smooth away the noise that
    real images have.
    """
    margin = recipe.architecture.margin_px
    side, device = recipe.crop_px + 2 * margin, atlas.table.device
    image, centre = _places(atlas, images, recipe, random)
    rows, columns = _positions(centre, side, recipe, random, device)
    height, width = (_per_crop(atlas.shapes[image, axis], device) for axis in (0, 1))
    flat = _mirrored(rows, height).mul_(width.long()).add_(_mirrored(columns, width))
    flat += torch.from_numpy(atlas.offsets[image]).to(device)[:, None, None]
    crops = atlas.table.index_select(0, flat.view(-1)).view(torch.float16).view(recipe.batch, side, side, 4)
    crops = crops.permute(3, 0, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)

    values = crops[IMAGE, :, None]
    if not recipe.published:
        _degrade(values, random)
        (_dim_half if recipe.dims else _add_noise)(values, random)
    gain = _per_crop(np.exp(random.uniform(-recipe.log_gain, recipe.log_gain, recipe.batch)), device)
    values = values * gain[:, None] + _per_crop(random.normal(0, _OFFSET, recipe.batch), device)[:, None]
    return compress(values), crops[:, :, margin : side - margin, margin : side - margin]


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


def _places(
    atlas: Atlas, images: Sequence[int], recipe: Recipe, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The image and the centre of each crop."""
    shares, lot = atlas.shares[:, images], random.random(recipe.batch)
    anywhere = (lot > _NEAR_CELLS) | (shares[0].sum() == 0)
    bounds = shares.cumsum(axis=1)[anywhere.astype(int)]
    image = np.asarray(images)[(bounds < random.random((recipe.batch, 1)) * bounds[:, -1:]).sum(axis=1)]
    if not recipe.published:
        image = np.where(
            lot > 1 - _BLANK, random.integers(atlas.annotated, len(atlas.shapes), recipe.batch), image
        )
    spot = atlas.spots[anywhere.astype(int), image, random.integers(_SPOTS, size=recipe.batch)]
    jitter = random.uniform(-recipe.crop_px / 3, recipe.crop_px / 3, (2, recipe.batch))
    return image, np.divmod(spot, atlas.shapes[image, 1]) + jitter


def _positions(
    centre: np.ndarray, side: int, recipe: Recipe, random: np.random.Generator, device: torch.device
) -> list[Tensor]:
    """Row and column of every pixel of every crop: rotated, flipped, and either rescaled or deformed."""
    batch = centre.shape[1]
    angle, scale = random.uniform(0, 2 * np.pi, batch), np.ones((2, batch))
    if not recipe.published:
        scale = np.exp(
            -random.uniform(np.log(recipe.zooms[0]), np.log(recipe.zooms[1]), batch)
            + random.uniform(-_LOG_STRETCH, _LOG_STRETCH, (2, batch))
        )
    scale[1] *= random.choice([-1, 1], batch)
    steps = scale * np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    axis = torch.arange(side, device=device) - (side - 1) / 2
    positions = [
        _per_crop(middle, device) + _per_crop(down, device) * axis[:, None] + _per_crop(across, device) * axis
        for middle, (down, across) in zip(centre, steps, strict=True)
    ]
    if recipe.published:
        nodes = -(-side // _ELASTIC_GRID_PX) + 1
        shifts = torch.tensor(
            random.normal(0, _ELASTIC_PX, (2, batch, nodes, nodes)), dtype=torch.float32, device=device
        )
        span = (nodes - 1) * _ELASTIC_GRID_PX + 1
        field = functional.interpolate(shifts, (span, span), mode="bicubic", align_corners=True)
        positions = [
            position + shift[:, :side, :side] for position, shift in zip(positions, field, strict=True)
        ]
    return positions


def _degrade(values: Tensor, random: np.random.Generator) -> None:
    """Make one crop look as if taken with larger pixels, and one as if interpolated."""
    values[:1] = functional.interpolate(
        functional.avg_pool2d(values[:1], 2), scale_factor=2.0, mode="bilinear"
    )
    blur = random.uniform(0.2, 0.9)
    smoothed = functional.avg_pool2d(values[1:2], 3, 1, 1, count_include_pad=False)
    # Smoothing lowers the roughness that an image is scaled by, so all of it looks brighter.
    values[1:2] = values[1:2].lerp(smoothed, blur) * (1.1 + 0.3 * blur)


def _add_noise(values: Tensor, random: np.random.Generator) -> None:
    noise = random.standard_normal(values[-1].shape, np.float32) * np.float32(random.uniform(0, 0.4))
    values[-1] += torch.from_numpy(noise).to(values.device)


def _dim_half(values: Tensor, random: np.random.Generator) -> None:
    """With less light, more of an image's roughness is noise, and the same cells are fainter against it."""
    dim = values[(len(values) + 1) // 2 :]
    share = _per_crop(_DIMMEST ** random.random(len(dim)), values.device)[:, None]
    noise = torch.from_numpy(random.standard_normal(dim.shape, np.float32)).to(values.device)
    dim.mul_(share).addcmul_(noise, _WHITE_NOISE * (1 - share**2).sqrt())


def _mirrored(position: Tensor, length: Tensor) -> Tensor:
    edge = length - 0.01
    return position.abs_().sub_(edge).abs_().neg_().add_(edge).clamp_(min=0).long()


def _per_crop(values: np.ndarray, device: torch.device) -> Tensor:
    return torch.from_numpy(values.astype(np.float32)[:, None, None]).to(device)
