"""Getting an ensemble ready where it is needed: on first use, and once for all threads of a process."""

from __future__ import annotations

import platform
import shutil
import threading
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from pathlib import Path

from celljury.core.errors import InputError
from celljury.inference.ensemble import Ensemble
from celljury.inference.runtime import onnx_runner
from celljury.models.architecture import Architecture
from celljury.models.plan import Plan
from celljury.models.store import Model, Weights, load_model, save_model

_IMAGES_WORTH_A_GPU, _BYTES_WORTH_A_GPU = 100, 2**28
"""Starting torch takes as long as the processor needs for about this many images, or a slide this large."""
_LOADING = threading.Lock()


def local_loader(model: Model, device: str, files: Sequence[Path]) -> Callable[[], Ensemble]:
    """The number and size of the image `files` tell whether the work is worth a GPU."""

    def load() -> Ensemble:
        large = (not path.is_file() or path.stat().st_size > _BYTES_WORTH_A_GPU for path in files)
        card = model.card
        much_work = card.architecture.kind == "paper" or len(files) >= _IMAGES_WORTH_A_GPU or any(large)
        where = "cpu" if device == "auto" and not much_work else device
        return ensemble_on(where, card.architecture, card.plan, model.weights)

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
    gpu_likely = shutil.which("nvidia-smi") or (platform.system(), platform.machine()) == ("Darwin", "arm64")
    if device != "cpu" and (device != "auto" or gpu_likely):
        from celljury.training.device import choose_device, torch_runner

        if (where := choose_device(device)).type != "cpu":
            return Ensemble(architecture, plan, [torch_runner(architecture, own, where) for own in members])
    return Ensemble(architecture, plan, [onnx_runner(architecture, own) for own in members])
