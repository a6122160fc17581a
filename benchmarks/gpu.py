"""Training and prediction on an NVIDIA GPU, as whole processes: python benchmarks/gpu.py [train|predict ...]"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from labs import LABS, show
from processes import timed

from celljury.annotations import read_labels
from celljury.core.parallel import cores
from celljury.models.store import load_model
from celljury.objects.similarity import similarity

WUE1 = LABS / "lab-wue1"


def train(scratch):
    models = []
    for run in ("first", "second"):
        cost = timed("train", WUE1 / "images", WUE1 / "raters", "-o", scratch / run, "--device", "cuda")
        models.append(load_model(scratch / run))
        show(f"train lab-wue1, {run} run: s", cost.seconds, f"< 60; {models[-1].card.verdict.summary}")
    show("  the two have the same weights", models[0].fingerprint == models[1].fingerprint)


def predict(scratch):
    paths = sorted((WUE1 / "images").iterdir())
    (scratch / "images").mkdir()
    for count in (100, 1000):
        for number in range(count):
            shutil.copyfile(paths[number % len(paths)], scratch / "images" / f"{number}.png")
        for device in ("cpu", "cuda"):
            out = scratch / f"{device} {count}"
            cost = timed("predict", "cfos", scratch / "images", "-o", out, "--device", device)
            show(f"predict, {count} images, {device}: s", cost.seconds, str(cost))
    pairs = [
        [read_labels(scratch / f"{device} 100" / "labels" / f"{number}.tif") for device in ("cpu", "cuda")]
        for number in range(len(paths))
    ]
    cells = [[int(labels.max()) for labels in side] for side in zip(*pairs, strict=True)]
    show("F1 between the devices, lowest of any image", min(similarity(*pair).f1() for pair in pairs))
    show(
        "  images whose counts differ", np.not_equal(*cells).sum(), f"of {len(pairs)}; {sum(cells[0])} cells"
    )
    show("  pixels that differ, in all images", sum(np.sum((a > 0) != (b > 0)) for a, b in pairs))


if __name__ == "__main__":
    print(f"{torch.cuda.get_device_name()}, {cores()} cores, torch {torch.__version__}")
    parts = {part.__name__: part for part in (train, predict)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
