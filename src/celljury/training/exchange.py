"""A whole ensemble as one graph, from raw pixels to probability and uncertainty, for other programs to run."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from celljury.inference import levels
from celljury.inference.graph import OPSET
from celljury.models.store import Model
from celljury.training.network import Network, compress


class _Whole(nn.Module):
    """The intensity scale is part of the graph, since no standard preprocessing step can express it."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.zoom = float(model.card.plan.zoom_for(None))
        self.members = nn.ModuleList(Network(model.card.architecture, weights) for weights in model.weights)

    def forward(self, raw: Tensor) -> Tensor:
        image = (
            raw if self.zoom == 1 else functional.interpolate(raw, scale_factor=self.zoom, mode="bilinear")
        )
        standard = compress(_standardised(image))
        each = torch.cat([member(standard)[:, :1].sigmoid() for member in self.members], dim=1)
        mean = each.mean(1, keepdim=True)
        maps = torch.cat([mean, 2 * (each - mean).square().mean(1, keepdim=True).sqrt()], dim=1)
        return maps if self.zoom == 1 else functional.interpolate(maps, raw.shape[2:], mode="bilinear")


def side_step_px(model: Model) -> int:
    """The graph takes images whose sides are multiples of this."""
    return levels.BLOCK_PX * levels.PATCH_BLOCKS * model.card.plan.zoom_for(None).denominator


def export_graphs(model: Model, example: np.ndarray, onnx_file: Path, script_file: Path) -> np.ndarray:
    """Write the graph as ONNX and as TorchScript, and return its output for `example`, (1, 1, rows, columns)."""
    whole, tensor = _Whole(model).eval().requires_grad_(False), torch.from_numpy(example)
    with warnings.catch_warnings():
        warnings.simplefilter(
            "ignore"
        )  # torch discourages TorchScript, which the programs that read these still need.
        torch.jit.trace(whole, tensor).save(str(script_file))
        axes = {name: {0: "batch", 2: "y", 3: "x"} for name in ("raw", "maps")}
        torch.onnx.export(
            whole,
            (tensor,),
            onnx_file,
            input_names=["raw"],
            output_names=["maps"],
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    return whole(tensor).numpy()


def _standardised(image: Tensor) -> Tensor:
    """`inference.levels` in operations that both formats have."""
    side = levels.PATCH_BLOCKS
    blocks = functional.avg_pool2d(image, levels.BLOCK_PX)
    patches = functional.pixel_unshuffle(blocks, side).reshape(image.shape[0], side, side, -1)
    down, across = patches[:, 1:] - patches[:, :-1], patches[:, :, 1:] - patches[:, :, :-1]
    steps = torch.cat([down.flatten(1, 2), across.flatten(1, 2)], dim=1).abs()
    roughness = steps.topk(int(levels.SMOOTH_SHARE * 2 * side * (side - 1)), dim=1, largest=False)[0].mean(1)
    level = patches.flatten(1, 2).topk(side * side // 2, dim=1)[0][:, -1]
    tissue = roughness >= levels.TISSUE_SHARE * _quantile(roughness, roughness > 0, levels.TISSUE_QUANTILE)
    background, unit = (_quantile(values, tissue, 0.5)[..., None, None] for values in (level, roughness))
    return (image - background) / (levels.LINEAR_RANGE * torch.where(unit > 0, unit, torch.ones_like(unit)))


def _quantile(values: Tensor, among: Tensor, share: float) -> Tensor:
    """Of each row's chosen values; of its lowest value if none is chosen."""
    ordered = torch.where(among, values, values.max(1, keepdim=True)[0]).sort(1)[0]
    position = (among.float().sum(1, keepdim=True) - 1).clamp(min=0) * share
    below, above = (ordered.gather(1, index.long()) for index in (position.floor(), position.ceil()))
    return below + (above - below) * (position - position.floor())
