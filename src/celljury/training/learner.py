"""One step of learning."""

from __future__ import annotations

import threading
from dataclasses import dataclass

import numpy as np
import torch

from celljury.models.recipes import Recipe
from celljury.training.atlas import Atlas
from celljury.training.crops import cut
from celljury.training.device import mixed_precision
from celljury.training.loss import loss_gradient
from celljury.training.network import Network
from celljury.training.schedule import Schedule

_RECORDING = threading.Lock()


@dataclass(eq=False)
class Learner:
    """On CUDA, it must be used within `own_stream`.

    A step is some hundreds of small kernels, which take longer to launch than to run. So on CUDA the first step
    is recorded as a graph, and the others replay it with new choices and rates.
    """

    network: Network
    schedule: Schedule
    atlas: Atlas
    recipe: Recipe
    _recorded: tuple[torch.cuda.CUDAGraph, torch.Tensor] | None = None

    def learn(self, step: int, choices: np.ndarray) -> None:
        self.schedule.set_rates(step)
        if self._recorded:
            graph, place = self._recorded
            place.copy_(torch.from_numpy(choices), non_blocking=True)
            graph.replay()
        elif self.atlas.device.type == "cuda":
            self._recorded = self._record(torch.from_numpy(choices).to(self.atlas.device))
        else:
            self._step(torch.from_numpy(choices).to(self.atlas.device))

    def _step(self, choices: torch.Tensor) -> None:
        images, planes = cut(self.atlas, choices, self.recipe)
        with mixed_precision(images.device):
            logits = self.network(images)
        logits.backward(loss_gradient(logits, planes))
        self.schedule.step()

    def _record(self, choices: torch.Tensor) -> tuple[torch.cuda.CUDAGraph, torch.Tensor]:
        """Recording runs nothing, and cannot set anything up. The real step before it does both."""
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        with _RECORDING:
            self._step(choices)
            for group in self.schedule.groups():
                group["capturable"] = True
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                self._step(choices)
        return graph, choices
