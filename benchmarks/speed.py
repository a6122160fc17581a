"""Our speed beside the peers', in one run on idle cores: python benchmarks/speed.py [staple|predict|train ...]

The peers are installed from PyPI into benchmarks/work/peers on first use, and run on our torch.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from labs import LABS, WORK, annotated, show
from processes import timed

from celljury.core.parallel import cores
from celljury.models.architecture import layers, weight_shapes
from celljury.models.recipes import RECIPES
from celljury.models.store import load_card

PEERS = ("instanseg-torch==0.1.2", "cellpose==3.1.1.2", "einops")
WUE1 = LABS / "lab-wue1"


def least_s(task, rounds=3):
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        task()
        times.append(time.perf_counter() - start)
    return min(times)


def staple(_):
    import SimpleITK

    from celljury.consensus.staple import estimate

    images = [
        [labels > 0 for labels in field.reference.field.raters.values()]
        for field in annotated("lab-wue1")[::3]
    ]
    converted = [[SimpleITK.GetImageFromArray(mask.astype(np.uint8)) for mask in masks] for masks in images]
    ours, theirs = (
        least_s(lambda: list(map(estimate, images))),
        least_s(lambda: list(map(SimpleITK.STAPLE, converted)), 1),
    )
    show("STAPLE, ours: s per image", ours / len(images))
    show("STAPLE, SimpleITK: s per image", theirs / len(images), f"{theirs / ours:.0f} times ours; target 5")


def peer_networks():
    folder = WORK / "peers"
    if not folder.exists():
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "-qq", "--no-deps", "--target", folder, *PEERS],
            check=True,
        )
    # The packages' top levels import their whole tool chains, and only the networks are wanted.
    for package in ("instanseg", "instanseg.utils", "instanseg.utils.models", "cellpose"):
        sys.modules[package] = type(sys)(package)
        sys.modules[package].__path__ = [str(folder.joinpath(*package.split(".")))]
    sys.path.append(str(folder))
    from cellpose.resnet_torch import CPnet
    from instanseg.utils.models.InstanSeg_UNet import InstanSeg_UNet

    return {
        "InstanSeg 0.1.2": (InstanSeg_UNet(1, [[2, 2, 1]]), 1),
        "Cellpose 3.1": (CPnet([2, 32, 64, 128, 256], 3, 3), 2),
    }


def peak_gflops():
    """The best of a matrix product and a wide convolution, since BLAS libraries slow down on some processors."""
    matrix = torch.randn(2048, 2048)
    image, kernel = (
        torch.randn(shape).contiguous(memory_format=torch.channels_last)
        for shape in ((1, 256, 256, 256), (256, 256, 3, 3))
    )
    return (
        max(
            2 * 2048**3 / least_s(lambda: matrix @ matrix),
            18 * 256**4 / least_s(lambda: torch.conv2d(image, kernel, padding=1)),
        )
        / 1e9
    )


def predict(scratch):
    from celljury.models.library import locate

    paths = sorted((WUE1 / "images").iterdir())
    (scratch / "images").mkdir()
    for number in range(100):
        shutil.copyfile(paths[number % len(paths)], scratch / "images" / f"{number}.png")
    cold = min(timed("predict", "cfos", paths[0], "-o", scratch / f"one {n}")[0] for n in range(3))
    seconds, _, memory = timed("predict", "cfos", scratch / "images", "-o", scratch / "all")
    show("predict, one image, cold start: s", cold, "≤ 2")
    show("predict, 100 images, whole process: s per image", seconds / 100, f"{memory:.2f} GB")
    card = load_card(locate("cfos"))
    shapes = weight_shapes(card.architecture)
    products = sum(
        np.prod(shapes.get(f"{layer.name}.weight", 0)) * (1024 / layer.step_px) ** 2
        for layer in layers(card.architecture)
    )
    gflop, peak = 2 * products * len(card.members) / 1e9, peak_gflops()
    show(
        "  as a share of the cores' peak",
        gflop * 100 / seconds / peak,
        f"{gflop:.0f} GFLOP per image, peak {peak:.0f} GFLOP/s",
    )
    for name, (network, channels) in peer_networks().items():
        with torch.inference_mode():
            theirs = least_s(
                lambda network=network, channels=channels: network.eval()(
                    torch.randn(1, channels, 1024, 1024)
                ),
                2,
            )
        show(f"{name}, one bare network: s per image", theirs, f"{theirs / seconds * 100:.0f} times ours")


def paper_step_s():
    from celljury.training.network import Network

    recipe = RECIPES["paper"]
    network, batch = Network(recipe.architecture), torch.randn(recipe.batch, 1, 540, 540)
    adam = torch.optim.Adam(network.parameters())
    return least_s(lambda: (network(batch).mean().backward(), adam.step(), adam.zero_grad()), 2)


def train(scratch):
    paper = paper_step_s() * RECIPES["paper"].steps * 4
    show("published recipe in float32, extrapolated from one step: h", paper / 3600)
    for title, environment in (("float32", {"CELLJURY_FLOAT32": "1"}), ("default precision", {})):
        seconds, _, memory = timed(
            "train", WUE1 / "images", WUE1 / "raters", "-o", scratch / title, **environment
        )
        show(
            f"train lab-wue1, {title}: min",
            seconds / 60,
            f"1/{paper / seconds:.0f} of that; {memory:.1f} GB; "
            f"out-of-fold F1 {load_card(scratch / title).verdict.f1:.3f}",
        )
    mue = LABS / "lab-mue"
    show(
        "train lab-mue, five images, from the library: min",
        timed("train", mue / "images", mue / "raters", "-o", scratch / "mue")[0] / 60,
        "≤ 3",
    )


if __name__ == "__main__":
    torch.set_num_threads(cores())
    parts = {part.__name__: part for part in (staple, predict, train)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
