"""Momentum with orthogonalised updates ("Muon"), which trains small convolutional networks in few steps.

torch's own Muon takes matrices only and computes in bfloat16, which is slow on most laptop processors.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_MOMENTUM = 0.9


class Muon(torch.optim.Optimizer):
    """For convolution kernels in channels-last layout."""

    def __init__(self, kernels: list[torch.nn.Parameter], lr: float, weight_decay: float) -> None:
        by_width = defaultdict(list)
        for kernel in kernels:
            by_width[len(kernel)].append(kernel)
        defaults = {"lr": lr, "weight_decay": weight_decay}
        super().__init__([{"params": group} for group in by_width.values()], defaults)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            updates = []
            for kernel in group["params"]:
                gradient = _matrix(kernel.grad)
                if kernel not in self.state:
                    self.state[kernel]["velocity"] = torch.zeros_like(gradient)
                velocity = self.state[kernel]["velocity"].mul_(_MOMENTUM).add_(gradient)
                updates.append(gradient.add(velocity, alpha=_MOMENTUM))
            whiteners = _inverse_roots(torch.stack([update @ update.T for update in updates]))
            decay = 1 - group["lr"] * group["weight_decay"]
            for kernel, update, step in zip(group["params"], updates, whiteners * group["lr"], strict=True):
                _matrix(kernel).mul_(decay).addmm_(step, update, alpha=-1)


def _matrix(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)


def _inverse_roots(grams: Tensor) -> Tensor:
    """Roughly (X Xᵀ)^(-1/2) for each Gram matrix, by Newton-Schulz steps that never touch the wide X."""
    a, b, c = _QUINTIC
    trace = grams.diagonal(dim1=1, dim2=2).sum(1)[:, None, None] + 1e-20
    identity = torch.eye(grams.shape[1], device=grams.device)
    grams, result = grams / trace + 1e-6 * identity, identity * trace.rsqrt()
    for _ in range(_ITERATIONS):
        factor = torch.baddbmm(grams, grams, grams, beta=b, alpha=c).add_(identity, alpha=a)
        result, grams = factor @ result, factor @ grams @ factor
    return result
