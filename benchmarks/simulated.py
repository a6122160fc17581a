"""What the benchmarks of scale share: simulated slides and studies, and running a command."""

import json
import shutil
import sys
from functools import cache
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

from celljury.images import write_labels
from celljury.simulate.tissue import outline, photograph, scatter

MODEL = Path(__file__).resolve().parents[1] / "tests" / "stored" / "model-1"
FIELD_PX, PIXEL_SIZE_UM = 1024, 0.62
_FIELDS, _NUCLEI_PER_FIELD, _TILE_PX = 8, 140, 512
_CALIBRATION = {"resolution": (1e4 / PIXEL_SIZE_UM,) * 2, "resolutionunit": "centimeter"}
_DATED = ("report.html", "history.json", ".xlsx")


def scratch(name):
    folder = Path(__file__).resolve().parent / "work" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def judge(claims):
    """Print each claim with whether it holds, and exit with 1 if one does not."""
    for claim, holds in claims.items():
        print("ok    " if holds else "FAILS ", claim)
    sys.exit(not all(claims.values()))


def results(folder):
    """The content of every result that does not hold the time of its run."""
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {
        name: path.read_bytes()
        for name, path in files.items()
        if ".celljury" not in name and ".partial-" not in name and not name.endswith(_DATED)
    }


@cache
def field(number):
    """Pixels and true labels."""
    random, shape = np.random.default_rng(number), (FIELD_PX, FIELD_PX)
    nuclei = scatter(shape, _NUCLEI_PER_FIELD, random)
    return photograph(nuclei, shape, random), outline(nuclei, shape)


@cache
def _tile(number, top, left):
    return bytes(
        imagecodecs.zlib_encode(field(number)[0][top:, left:][:_TILE_PX, :_TILE_PX].tobytes(), level=1)
    )


def write_slide(path, side_px, seed=0):
    """A compressed, tiled TIFF that is tissue all over: a random mosaic of a few fields."""
    path.parent.mkdir(parents=True, exist_ok=True)
    chosen, corners = (
        np.random.default_rng(seed).integers(_FIELDS, size=(1000, 1000)),
        range(0, side_px, _TILE_PX),
    )
    tiles = (
        _tile(int(chosen[y // FIELD_PX, x // FIELD_PX]), y % FIELD_PX, x % FIELD_PX)
        for y in corners
        for x in corners
    )
    layout = {"shape": (side_px, side_px), "dtype": np.uint16, "tile": (_TILE_PX, _TILE_PX), "bigtiff": True}
    tifffile.imwrite(path, tiles, compression="zlib", **layout, **_CALIBRATION)


def write_atlas(path, side_px):
    """341 regions on five nested levels, with 400 corners each."""
    angles, features = np.linspace(0, 2 * np.pi, 401), []
    for level in range(5):
        width = side_px / 2**level
        for y, x in np.ndindex(2**level, 2**level):
            reach = (
                0.5
                / np.maximum(abs(np.cos(angles)), abs(np.sin(angles)))
                * (0.98 + 0.02 * np.cos(20 * angles))
            )
            ring = width * np.column_stack(
                [x + 0.5 + reach * np.cos(angles), y + 0.5 + reach * np.sin(angles)]
            )
            geometry = {"type": "Polygon", "coordinates": [ring.tolist()]}
            features.append(
                {"type": "Feature", "geometry": geometry, "properties": {"name": f"{level}-{y}-{x}"}}
            )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def write_study(folder, images, side_px, settings=f"model = '{MODEL}'", outlined=4, raters=1):
    """Different crops from twelve animals in two groups. The first are outlined; further raters miss some."""
    random, rows = np.random.default_rng(0), ["image,animal,condition"]
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for number in range(images):
        top, left = random.integers(FIELD_PX - side_px + 1, size=2)
        pixels, labels = (picture[top:, left:][:side_px, :side_px] for picture in field(number % _FIELDS))
        tifffile.imwrite(folder / "images" / f"{number}.tif", pixels, **_CALIBRATION)
        for rater in range(1, raters + 1) if number < outlined else ():
            seen = labels * (random.random(labels.max() + 1) >= 0.15 * (rater - 1))[labels]
            write_labels(folder / "annotations" / "cFOS" / f"simulated-{rater}" / f"{number}.tif", seen)
        rows.append(f"{number},mouse {number % 12},{'ab'[number % 2]}")
    (folder / "samples.csv").write_text("\n".join(rows) + "\n")
    (folder / "study.toml").write_text(f"control = 'a'\n[markers.cFOS]\n{settings}\n")
