"""The loss of both recipes: cross-entropy, weighted pixel by pixel."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from celljury.training.targets import FOREGROUND, WEIGHT

_CHANNEL_WEIGHTS = (1.0, 0.5)
"""Of the foreground and, where the network has that channel, of the cores."""


def loss(logits: Tensor, planes: Tensor) -> Tensor:
    targets, weights = _aligned(logits, planes)
    return functional.binary_cross_entropy_with_logits(logits.float(), targets, weights, reduction="sum")


def loss_gradient(logits: Tensor, planes: Tensor) -> Tensor:
    """The gradient of `loss` by the logits, which costs a fraction of the loss itself."""
    targets, weights = _aligned(logits, planes)
    return logits.detach().float().sigmoid().sub_(targets).mul_(weights).to(logits.dtype)


def _aligned(logits: Tensor, planes: Tensor) -> tuple[Tensor, Tensor]:
    channels = logits.shape[1]
    share = torch.linspace(*_CHANNEL_WEIGHTS, 2, device=logits.device)[:channels, None, None]
    share /= planes[WEIGHT].numel()
    return planes[FOREGROUND : FOREGROUND + channels].transpose(0, 1), planes[WEIGHT, :, None] * share
