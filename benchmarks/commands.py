"""Every command, function and page on a small and a large study: python benchmarks/commands.py [WORD ...]

The words choose rows by their beginning, such as `check` or `page`. A command is timed as a whole process. Its
function is the same call in a process that has made it once before. Training is cut to a few steps, so that all
else shows. The exit status is 1 if a time grows faster than the job.
"""

import contextlib
import io
import os
import shlex
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import tifffile
from processes import timed
from simulated import MODEL, PIXEL_SIZE_UM, field, judge, scratch, write_study

import celljury
from celljury.annotations import write_rois
from celljury.cli import main
from celljury.core.files import remove

sys.path.append(str(Path(__file__).parents[1]))

from tests.app.driving import chromium, serving

SIZES = {"small": (24, 6), "large": (720, 36)}
"""The images, and how many of them three simulated raters outlined."""
SIDE_PX, GROWTH = 512, 30
TRAINING = "study/images study/annotations/cFOS"
COMMANDS = {
    "--help": "--help",
    "init": "init study",
    "check": "check study",
    "run, frozen model": "run study",
    "run, unchanged": "run study",
    "reliability": "reliability study --ensembles 2 --steps 20",
    "consensus": "consensus study/annotations/cFOS --images study/images -o out",
    "compare": "compare cells cells -o out",
    "train": f"train {TRAINING} --steps 20 -o out",
    "validate": f"validate model {TRAINING}",
    "transfer": f"transfer {TRAINING} --steps 21 -o out",
    "predict": "predict model study/images -o out",
    "predict, one file of scenes": "predict model scenes.ome.tif -o out",
    "predict, all exports": "predict model study/images -o out --export rois --export geojson --export overlays",
    "measure": "measure study/images cells --regions study/regions --samples study/samples.csv -o out",
    "stats": "stats study/results/images.csv --control a -o out",
    "inspect, one file of scenes": "inspect scenes.ome.tif",
    "convert": "convert cells/labels out --to geojson",
    "models": "models",
    "models show": "models show cfos",
    "models export": "models export cfos -o out.zip",
    "models export --bioimageio": "models export cfos -o out.zip --bioimageio",
    "models add": "models add model --name out",
    "models rank": f"models rank {TRAINING}",
    "data, the list": "data",
}
PAGES = {
    "setup": ".sheet input",
    "annotate": "canvas[aria-busy=false]",
    "agreement": "canvas[aria-busy=false]",
    "run": "main h1",
    "review": "canvas[aria-busy=false]",
    "results": "iframe",
}
"""What shows that each page is ready."""


def prepare(folder, images, outlined):
    study = folder / "study"
    write_study(study, images, SIDE_PX, outlined=outlined, raters=3)
    halves = np.repeat([1, 2], SIDE_PX**2 // 2).reshape(SIDE_PX, SIDE_PX)
    write_rois(study / "regions" / "0.zip", halves, ["upper", "lower"])
    with tifffile.TiffWriter(folder / "scenes.ome.tif", ome=True, bigtiff=True) as scenes:
        for number in range(images):
            scenes.write(field(number % 8)[0][:SIDE_PX, :SIDE_PX], metadata={"PhysicalSizeX": PIXEL_SIZE_UM})
            if number:
                shutil.copy(study / "regions" / "0.zip", study / "regions" / f"{number}.zip")
    shutil.copytree(MODEL, folder / "model")


def reset(title):
    """Remove what an earlier call left, and make what this one needs."""
    for name in ("out", "out.zip", "study/results/reliability", "library"):
        remove(Path(name))
    if title == "run, frozen model":
        remove(Path("study/results"))
    elif title.startswith(("run", "stats", "page")):
        celljury.run_study("study")
    elif "cells" in COMMANDS[title]:
        celljury.predict("model", "study/images", "cells")


def function_s(title):
    for _ in range(2):
        reset(title)
        began = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            main(shlex.split(COMMANDS[title]))
    return time.perf_counter() - began


def pages():
    """The seconds until each page is ready, and the server's memory then."""
    reset("page")
    with chromium() as browser, serving(Path("study").resolve()) as server:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        for name, ready in PAGES.items():
            began = time.perf_counter()
            page.goto(f"{server.address}#{name}")
            page.wait_for_selector(f"{ready}, .question input")
            if page.locator(".question input").count():
                page.get_by_label("Your name").fill("simulated-1")
                page.keyboard.press("Enter")
            page.wait_for_selector(ready)
            yield (
                name,
                time.perf_counter() - began,
                psutil.Process(server.process.pid).memory_info().rss / 1e9,
            )
            page.goto("about:blank")


def row(title, function, small, large):
    cells = (f"{seconds:.2f} s, {memory:.2f} GB" for seconds, memory in (small, large))
    print(f"| {title} | {function} | {' | '.join(cells)} |", flush=True)
    return {title: large[0] / small[0]}


if __name__ == "__main__":
    work, words, growth = scratch("commands"), tuple(sys.argv[1:] or [""]), {}
    os.environ["CELLJURY_MODELS"] = "library"
    for size, counts in SIZES.items():
        prepare(work / size, *counts)
    print("| Command | Function, small | Process, small | Process, large |\n| --- | --- | --- | --- |")
    for title in (title for title in COMMANDS if title.startswith(words)):
        costs = []
        for size in SIZES:
            with contextlib.chdir(work / size):
                reset(title)
                costs.append(timed(*shlex.split(COMMANDS[title]))[::2])
        with contextlib.chdir(work / "small"):
            growth |= row(title, f"{function_s(title):.2f} s", *costs)
    if "page".startswith(words):
        opened = []
        for size in SIZES:
            with contextlib.chdir(work / size):
                opened.append(list(pages()))
        for (name, *small), (_, *large) in zip(*opened, strict=True):
            growth |= row(f"page: {name}", "", small, large)
    shutil.rmtree(work)
    worst = max(growth, key=growth.get)
    judge(
        {f"{GROWTH} times the images: {worst} grows most, {growth[worst]:.0f} times": growth[worst] <= GROWTH}
    )
