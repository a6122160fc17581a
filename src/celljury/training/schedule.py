"""Each recipe's optimisers and learning rates."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from celljury.training.network import Network
from celljury.training.optimiser import Muon

_WARM_UP_STEPS = 30
_DECAYING_SHARE = 0.7
FINDER_RATES = (1e-6, 1e-1)


@dataclass(frozen=True)
class Schedule:
    """Optimisers with their peak learning rates, and the share of the peak to use at each step."""

    optimisers: list[torch.optim.Optimizer]
    share: Callable[[int], float]

    def __post_init__(self) -> None:
        for group in self.groups():
            group["peak"], group["lr"] = group["lr"], torch.tensor(0.0, device=group["params"][0].device)

    def groups(self) -> list[dict[str, Any]]:
        return [group for optimiser in self.optimisers for group in optimiser.param_groups]

    def set_rates(self, step: int) -> None:
        """Rates are tensors, which change in place, so that a recorded step reads the new ones."""
        for group in self.groups():
            group["lr"].fill_(group["peak"] * self.share(step))

    def step(self) -> None:
        for optimiser in self.optimisers:
            optimiser.step()
            optimiser.zero_grad()

    def state(self) -> list[dict[int, Any]]:
        return [optimiser.state_dict()["state"] for optimiser in self.optimisers]

    def restore(self, state: list[dict[int, Any]]) -> None:
        """The state may come from another kind of device."""
        for optimiser, saved in zip(self.optimisers, state, strict=True):
            optimiser.load_state_dict(optimiser.state_dict() | {"state": saved})


def compact_schedule(network: Network, steps: int, *, fine_tuning: bool) -> Schedule:
    """Muon for the kernels and Adam for the rest. The rate ends at zero, which does what averaging weights does."""
    kernels, rest = list[torch.nn.Parameter](), list[torch.nn.Parameter]()
    for name, parameter in network.named_parameters():
        (kernels if parameter.ndim == 4 and not name.startswith("head") else rest).append(parameter)
    care = 0.35 if fine_tuning else 1
    return Schedule(
        [Muon(kernels, 0.02 * care, weight_decay=0.1), torch.optim.Adam(rest, 0.01 * care, fused=True)],
        lambda step: min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / steps) / _DECAYING_SHARE),
    )


def one_cycle(network: Network, steps: int, peak_rate: float) -> Schedule:
    """Adam, rising from a tenth of the peak rate for half of the steps and falling back for the other half."""
    adam = torch.optim.Adam(network.parameters(), peak_rate, fused=True)
    return Schedule([adam], lambda step: 1 - 0.9 * abs(2 * step / max(steps - 1, 1) - 1))


def rate_sweep(network: Network, steps: int) -> Schedule:
    """The learning-rate finder's trial (Smith 2018, arXiv:1803.09820): Adam at an exponentially rising rate."""
    rates = np.geomspace(*FINDER_RATES, steps)
    return Schedule(
        [torch.optim.Adam(network.parameters(), 1.0, fused=True)], lambda step: float(rates[step])
    )


def found_rate(losses: list[float]) -> float:
    """A tenth of the rate at which the smoothed loss of a `rate_sweep` was lowest."""
    window = max(1, len(losses) // 10)
    smoothed = np.convolve(np.nan_to_num(losses, nan=np.inf), np.ones(window) / window, "valid")
    return float(np.geomspace(*FINDER_RATES, len(losses))[smoothed.argmin() + window // 2] / 10)
