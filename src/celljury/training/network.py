"""A member in torch, built from the layer list of its architecture."""

from __future__ import annotations

from collections.abc import Mapping
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from celljury.models.architecture import INPUT, NORM_EPSILON, Architecture, Layer, layers, weight_shapes


def compress(values: Tensor) -> Tensor:
    """The inverse hyperbolic sine, written so that it is quick and can be exported."""
    return (values.abs() + (values * values + 1).sqrt()).log() * values.sign()


class _Convolution(nn.Module):
    def __init__(self, layer: Layer, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.layer = layer
        self.weight = nn.Parameter(torch.empty(shape, memory_format=torch.channels_last))
        self.bias = nn.Parameter(torch.zeros(layer.channels))
        if layer.norm:
            self.scale = nn.Parameter(torch.ones(layer.channels))
            self.mean = nn.Buffer(torch.zeros(layer.channels))
            self.variance = nn.Buffer(torch.ones(layer.channels))

    def randomise(self, generator: torch.Generator) -> None:
        """He initialisation from a truncated normal distribution."""
        layer, shape = self.layer, self.weight.shape
        inputs = shape[0] if layer.op == "upconv" else shape[1] * layer.kernel**2
        deviation = (2 / inputs) ** 0.5 * (1 if layer.norm or layer.slope is not None else 0.1)
        self.weight.data.copy_(
            nn.init.trunc_normal_(torch.empty(shape), generator=generator) * deviation / 0.88
        )

    def forward(self, x: Tensor) -> Tensor:
        layer = self.layer
        convolve = functional.conv_transpose2d if layer.op == "upconv" else functional.conv2d
        x = convolve(x, self.weight, None if layer.norm else self.bias, layer.stride, layer.padding)
        if layer.norm:
            x = functional.batch_norm(
                x, self.mean, self.variance, self.scale, self.bias, self.training, 0.02, NORM_EPSILON
            )
        if layer.slope is None:
            return x
        return functional.leaky_relu_(x, layer.slope) if layer.slope else x.relu_()


class Network(nn.Module):
    """Maps (batch, 1, rows, columns) to logits. `start` is a member's weights, or a seed for random ones."""

    def __init__(self, architecture: Architecture, start: Mapping[str, np.ndarray] | int = 0) -> None:
        super().__init__()
        self.layers = layers(architecture)
        shapes = weight_shapes(architecture)
        for layer in self.layers:
            if shape := shapes.get(f"{layer.name}.weight"):
                self.add_module(layer.name, _Convolution(layer, shape))
        if isinstance(start, int):
            generator = torch.Generator().manual_seed(start)
            for convolution in self.children():
                cast(_Convolution, convolution).randomise(generator)
        else:
            self._load(start)

    def forward(self, image: Tensor) -> Tensor:
        values = {INPUT: image}
        for layer in self.layers:
            x, *other = (values[source] for source in layer.sources)
            match layer.op:
                case "conv" | "upconv":
                    x = self.get_submodule(layer.name)(x)
                case "pack":
                    x = functional.pixel_unshuffle(x, layer.stride).contiguous(
                        memory_format=torch.channels_last
                    )
                case "unpack":
                    x = functional.pixel_shuffle(x.contiguous(), layer.stride)
                case "upsample":
                    x = functional.interpolate(x, scale_factor=2.0)
                case "pool":
                    x = functional.max_pool2d(x, 2)
                case "add":
                    x = x + other[0]
                case "join":
                    x = torch.cat([functional.pad(x, [layer.padding] * 4), other[0]], dim=1)
            values[layer.name] = x
        return x

    def weights(self) -> dict[str, np.ndarray]:
        """The arrays that a model stores, in half precision. Variances would overflow it, so their roots stand in."""
        return {
            name.replace(".variance", ".deviation"): (value.sqrt() if name.endswith(".variance") else value)
            .half()
            .contiguous()
            .cpu()
            .numpy()
            for name, value in self.state_dict().items()
        }

    def _load(self, weights: Mapping[str, np.ndarray]) -> None:
        self.load_state_dict(
            {
                name.replace(".deviation", ".variance"): torch.tensor(value, dtype=torch.float32)
                ** (2 if name.endswith(".deviation") else 1)
                for name, value in weights.items()
            }
        )
