"""Getting an ensemble ready where it is needed: on first use, and once for all threads of a process."""

from __future__ import annotations

import math
import platform
import shutil
import threading
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from pathlib import Path
from statistics import fmean

from celljury.core.errors import InputError, collecting
from celljury.core.parallel import cores
from celljury.images import ImageRef, describe
from celljury.inference.ensemble import Ensemble
from celljury.inference.runtime import onnx_runner
from celljury.models.architecture import Architecture
from celljury.models.plan import Plan
from celljury.models.store import Model, Weights, load_model, save_model

_WORTH_A_GPU_PX = 2**25
"""Starting torch takes as long as a GPU saves on about this many pixels for each of the processor's cores."""
_SAMPLED_IMAGES = 4
_LOADING = threading.Lock()


def local_loader(model: Model, device: str, images: Sequence[ImageRef]) -> Callable[[], Ensemble]:
    """`auto` takes a GPU only if the `images` are enough work to make up for starting it."""

    def load() -> Ensemble:
        card = model.card
        stay = device == "auto" and not (_gpu_likely() and _worth_a_gpu(card.architecture, images))
        return ensemble_on("cpu" if stay else device, card.architecture, card.plan, model.weights)

    return partial(_alone, cache(load))


def worker_loader(model: Model, device: str, folder: Path) -> Callable[[], Ensemble]:
    """Stores the model in `folder`, and carries only that path to the workers."""
    save_model(model, folder)
    return partial(_alone, partial(_stored_ensemble, folder, model.fingerprint, device))


def _alone(load: Callable[[], Ensemble]) -> Ensemble:
    with _LOADING:
        return load()


@lru_cache(1)
def _stored_ensemble(folder: Path, fingerprint: str, device: str) -> Ensemble:
    model = load_model(folder)
    if model.fingerprint != fingerprint:
        raise InputError(folder, "The model changed while celljury was running.", "Run the command again.")
    return ensemble_on(device, model.card.architecture, model.card.plan, model.weights)


def ensemble_on(device: str, architecture: Architecture, plan: Plan, members: Sequence[Weights]) -> Ensemble:
    """torch is imported only if a GPU is asked for, or likely to be there."""
    if device != "cpu" and (device != "auto" or _gpu_likely()):
        from celljury.training.device import choose_device, torch_runner

        if (where := choose_device(device)).type != "cpu":
            return Ensemble(architecture, plan, [torch_runner(architecture, own, where) for own in members])
    return Ensemble(architecture, plan, [onnx_runner(architecture, own) for own in members])


def _gpu_likely() -> bool:
    return bool(shutil.which("nvidia-smi")) or (platform.system(), platform.machine()) == ("Darwin", "arm64")


def _worth_a_gpu(architecture: Architecture, images: Sequence[ImageRef]) -> bool:
    sizes_px = []
    for ref in images[:: -(-len(images) // _SAMPLED_IMAGES)]:
        with collecting([]):  # the image's own job reports what is wrong with it
            sizes_px.append(math.prod(describe(ref).size))
    total_px = len(images) * fmean(sizes_px or [0])
    return architecture.kind == "paper" or total_px > _WORTH_A_GPU_PX * cores()
