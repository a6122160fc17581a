"""Augmented crops. The processor draws a few numbers for each, and the device that trains cuts them out."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from celljury.models.recipes import Recipe
from celljury.training.atlas import Atlas
from celljury.training.network import compress
from celljury.training.targets import IMAGE

_NEAR_CELLS = 0.6
_BLANK = 0.06
_LOG_STRETCH, _OFFSET = 0.08, 0.1
_DIMMEST = 0.35
_WHITE_NOISE = 0.8
"""The standard deviation of noise that alone has the roughness which images are scaled to."""
_ELASTIC_GRID_PX, _ELASTIC_PX = 150, 10
_COARSE, _BLURRED = slice(0, 1), slice(1, 2)
"""The crops that look as if taken with larger pixels, and as if interpolated."""


def choose(atlas: Atlas, images: Sequence[int], recipe: Recipe, random: np.random.Generator) -> np.ndarray:
    """All that is left to chance in a batch from the given images, as float32 with a column for each crop."""
    image, centre = _places(atlas, images, recipe, random)
    nodes = _elastic_nodes(recipe)
    return np.vstack(
        [
            image,
            *centre,
            *_steps(recipe, random),
            *_lighting(recipe, random),
            random.random(recipe.batch),
            random.normal(0, _ELASTIC_PX, (2 * nodes**2, recipe.batch)),
        ],
        dtype=np.float32,
    )


def cut(atlas: Atlas, choices: Tensor, recipe: Recipe) -> tuple[Tensor, Tensor]:
    """The batch that `choose` described: the networks' input, and the four planes at the size of their output.

    Pixels are taken from the nearest position, not interpolated, which would smooth away the noise that
    real images have. Nothing here waits for the device or depends on a value, so a GPU can replay it.
    """
    image, centre, steps, lighting, shifts = choices[..., None, None].tensor_split([1, 3, 7, 12])
    side, margin = _side_px(recipe), recipe.architecture.margin_px
    axis = torch.arange(side, device=atlas.device) - (side - 1) / 2
    positions = centre + steps[:2] * axis[:, None] + steps[2:] * axis
    if nodes := _elastic_nodes(recipe):
        span, grid = (nodes - 1) * _ELASTIC_GRID_PX + 1, shifts.view(2, nodes, nodes, -1).permute(0, 3, 1, 2)
        field = functional.interpolate(grid, (span, span), mode="bicubic", align_corners=True)
        positions += field[..., :side, :side]
    layout = atlas.layout[:, image[0].long()]
    rows, columns = _mirrored(positions, layout[1:])
    flat = rows.mul_(layout[2]).add_(columns).add_(layout[0])
    crops = atlas.table.index_select(0, flat.view(-1)).view(torch.float16).view(recipe.batch, side, side, 4)
    crops = crops.permute(3, 0, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)

    values, (gain, offset, blur, noisiness, stretch) = crops[IMAGE, :, None], lighting[:, :, None]
    if not recipe.published:
        values[_COARSE] = functional.interpolate(
            functional.avg_pool2d(values[_COARSE], 2), scale_factor=2.0, mode="bilinear"
        )
        smoothed = functional.avg_pool2d(values[_BLURRED], 3, 1, 1, count_include_pad=False)
        values[_BLURRED].lerp_(smoothed, blur[_BLURRED])
    first = (stretch * (len(atlas.noise) - side**2)).long()
    at = first.view(-1, 1) + torch.arange(side**2, device=atlas.device)
    noise = atlas.noise.index_select(0, at.view(-1)).view_as(values)
    values = torch.addcmul(offset, values, gain).addcmul_(noise, noisiness)
    return compress(values), crops[:, :, margin : side - margin, margin : side - margin]


def _side_px(recipe: Recipe) -> int:
    return recipe.crop_px + 2 * recipe.architecture.margin_px


def _elastic_nodes(recipe: Recipe) -> int:
    return -(-_side_px(recipe) // _ELASTIC_GRID_PX) + 1 if recipe.published else 0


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
            lot > 1 - _BLANK, random.integers(atlas.annotated, len(atlas.widths), recipe.batch), image
        )
    spot = atlas.spots[anywhere.astype(int), image, random.integers(atlas.spots.shape[2], size=recipe.batch)]
    jitter = random.uniform(-recipe.crop_px / 3, recipe.crop_px / 3, (2, recipe.batch))
    return image, np.divmod(spot, atlas.widths[image]) + jitter


def _steps(recipe: Recipe, random: np.random.Generator) -> list[np.ndarray]:
    """The rows and columns that a step down a crop covers, then those of a step across: rotated and flipped."""
    angle, scale = random.uniform(0, 2 * np.pi, recipe.batch), np.ones((2, recipe.batch))
    if not recipe.published:
        zoom = random.uniform(np.log(recipe.zooms[0]), np.log(recipe.zooms[1]), recipe.batch)
        scale = np.exp(random.uniform(-_LOG_STRETCH, _LOG_STRETCH, scale.shape) - zoom)
    down, across = scale[0], scale[1] * np.sign(random.random(recipe.batch) - 0.5)
    cosine, sine = np.cos(angle), np.sin(angle)
    return [down * cosine, -down * sine, across * sine, across * cosine]


def _lighting(recipe: Recipe, random: np.random.Generator) -> list[np.ndarray]:
    """Each crop's gain, offset, blur, and the standard deviation of the noise that is added."""
    gain = np.exp(random.uniform(-recipe.log_gain, recipe.log_gain, recipe.batch))
    signal, (blur, noise) = np.ones(recipe.batch), np.zeros((2, recipe.batch))
    if not recipe.published:
        blur[_BLURRED] = random.uniform(0.2, 0.9)
        # Smoothing lowers the roughness that an image is scaled by, so all of it looks brighter.
        signal[_BLURRED] = 1.1 + 0.3 * blur[_BLURRED]
        noise[-1] = random.uniform(0, 0.4)
    if recipe.dims:
        # With less light, more of an image's roughness is noise, and the same cells are fainter against it.
        half = slice((recipe.batch + 1) // 2, None)
        signal[half] = _DIMMEST ** random.random(recipe.batch // 2)
        noise[half] = _WHITE_NOISE * np.sqrt(1 - signal[half] ** 2)
    return [gain * signal, random.normal(0, _OFFSET, recipe.batch), blur, gain * noise]


def _mirrored(position: Tensor, length: Tensor) -> Tensor:
    edge = length - 0.01
    return position.abs_().sub_(edge).abs_().neg_().add_(edge).clamp_(min=0).long()
