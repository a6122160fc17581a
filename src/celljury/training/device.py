"""Where and in what precision torch computes."""

from __future__ import annotations

import os
import threading
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch

from celljury.core.errors import InputError
from celljury.inference.runtime import Runner
from celljury.models.architecture import Architecture
from celljury.models.store import Weights
from celljury.training.network import Network

_PREDICTING = threading.Lock()
"""One tile at a time: one for each core could exhaust a GPU's memory, and MPS is not thread-safe."""


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is an NVIDIA GPU, else Apple's, else the processor."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    usable = [kind for kind, found in present.items() if found]
    if name not in ("auto", *usable):
        raise InputError(
            "device", f"torch finds no device {name!r} here.", f"Choose one of: auto, {', '.join(usable)}."
        )
    return torch.device(usable[0] if name == "auto" else name)


def mixed_precision(device: torch.device) -> torch.autocast:
    """Bfloat16 where the hardware has it, unless CELLJURY_FLOAT32 is set. It needs no loss scaling."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    elif device.type == "mps":
        native = torch.backends.mps.is_macos_or_newer(14, 0)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(
        device.type, torch.bfloat16, enabled=native and not os.environ.get("CELLJURY_FLOAT32")
    )


def own_stream(device: torch.device) -> AbstractContextManager[None]:
    """On CUDA, a queue for the calling thread's work, so that members overlap on the GPU. Results repeat exactly."""
    if device.type != "cuda":
        return nullcontext()
    torch.backends.cudnn.deterministic = True
    return torch.cuda.stream(torch.cuda.Stream(device))


def torch_runner(architecture: Architecture, weights: Weights, device: torch.device) -> Runner:
    """A member on a GPU, in float32 so that it finds what the processor finds."""
    network = Network(architecture, weights).to(device).eval()
    torch.backends.cudnn.allow_tf32 = False

    def run(image: np.ndarray) -> np.ndarray:
        with _PREDICTING, torch.inference_mode():
            probabilities = network(torch.from_numpy(image).to(device)[None, None])[0].sigmoid()
            return (probabilities * 255).round().to(torch.uint8).cpu().numpy()

    return run
