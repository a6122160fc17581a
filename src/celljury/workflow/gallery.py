"""Choosing and drawing the report's pictures. Their number is bounded, whatever the size of the study."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
import pandas as pd

from celljury.annotations import read_labels, read_regions
from celljury.core.box import Box
from celljury.core.parallel import in_threads
from celljury.report.content import Picture
from celljury.report.pictures import (
    CONSENSUS_COLOUR,
    FOUND_COLOUR,
    REGION_COLOUR,
    display_range,
    jpeg,
    overlay,
)
from celljury.study.folder import Study
from celljury.workflow.counted import load_counted
from celljury.workflow.markers import MarkerResult
from celljury.workflow.reading import reading_for

_EXAMPLES, _FLAGGED, _ANNOTATED, _DOUBTFUL = 12, 12, 4, 24
_WINDOW_PX, _PICTURE_PX, _CELL_PICTURE_PX = 2048, 900, 144
_REGIONS_DRAWN = 12


def galleries(
    study: Study, result: MarkerResult, images: pd.DataFrame, cells: pd.DataFrame
) -> dict[str, list[Picture]]:
    """Examples from every group, flagged images, annotated images, and the least certain cells."""
    refs, reading = {ref.name: ref for ref in study.images}, reading_for(study, result.marker)
    rows, counts = images.set_index("image"), cells["image"].value_counts()
    fresh = images[~images["trained_on"]] if not images["trained_on"].all() else images
    chosen = {
        "examples": _examples(fresh.assign(count=fresh["image"].map(counts).fillna(0))),
        "flagged": list(images[images["quality_flag"] != ""].nlargest(_FLAGGED, "quality_score")["image"]),
        "annotated": _evenly([name for name in result.annotated if name in rows.index], _ANNOTATED),
    }

    def read(name: str, box: Box | None = None) -> tuple[Box, np.ndarray, np.ndarray]:
        found = load_counted(result.outputs.record(name), variants=False).found
        with reading.open(refs[name]) as channel:
            box = box.within(Box.whole(channel.shape)) if box else _window(channel.shape, *found.positions())
            return box, channel.read(box), found.cells.projected().labels_in(box)

    names = list(dict.fromkeys(name for own in chosen.values() for name in own))
    windows = dict(zip(names, in_threads(read, names), strict=True))
    shown = {
        dtype: display_range([w[1] for w in windows.values() if w[1].dtype == dtype])
        for dtype in {w[1].dtype for w in windows.values()}
    }

    def picture(job: tuple[str, str]) -> Picture:
        kind, name = job
        outlined = (
            _consensus(result.marker.results / "consensus" / "labels", name) if kind == "annotated" else None
        )
        box, pixels, labels = read(name, outlined[0]) if outlined else windows[name]
        layers, row = [(labels, FOUND_COLOUR)], rows.loc[name]
        if outlined:
            layers.insert(0, (outlined[1], CONSENSUS_COLOUR))
        elif name in study.regions:
            with reading.open(refs[name]) as channel:
                regions = read_regions(study.regions[name], channel.shape, refs[name].path)
            crossing = [r for r in regions if 0 < r.pixels.within(box).area_px < pixels.size]
            layers += [(region.pixels.mask(box), REGION_COLOUR) for region in crossing[:_REGIONS_DRAWN]]
        facts = [
            row["condition"],
            row["animal"],
            f"{counts.get(name, 0):,} cells" if len(cells) else "",
            row["quality_flag"] if kind == "flagged" else "",
        ]
        drawn = overlay(pixels, shown[pixels.dtype], layers, _PICTURE_PX / max(pixels.shape))
        return Picture(name, " · ".join(filter(None, facts)), jpeg(drawn, 70))

    def close_up(cell: dict) -> Picture:
        row, column, plan = int(cell["y_px"]), int(cell["x_px"]), result.model.card.plan
        size = rows.at[cell["image"], "pixel_size_um"]
        radius = round(1.6 * plan.cell_diameter_px / plan.coarseness(size if pd.notna(size) else None)) + 1
        _, pixels, labels = read(cell["image"], Box(row, column, row, column).grown(radius))
        drawn = overlay(
            pixels,
            shown.get(pixels.dtype) or display_range([pixels]),
            [(labels == cell["cell"], FOUND_COLOUR)],
            _CELL_PICTURE_PX / (2 * radius),
        )
        return Picture(cell["image"], f"cell {cell['cell']} · {cell['confidence']:.0%}", jpeg(drawn))

    doubtful = cells.nsmallest(_DOUBTFUL, "confidence").to_dict("records")
    pictures = {
        kind: list(in_threads(picture, [(kind, name) for name in own])) for kind, own in chosen.items()
    }
    return pictures | {"doubtful": list(in_threads(close_up, doubtful))}


def _consensus(folder: Path, name: str) -> tuple[Box, np.ndarray] | None:
    """A window of an image's consensus, and its labels. A slide has a file for each outlined window."""
    whole = folder / f"{name}.tif"
    pattern = re.compile(rf"{re.escape(whole.stem)}(?: \(x (\d+), y (\d+), \d+\))?")
    for path in sorted(whole.parent.glob("*.tif")):
        if found := pattern.fullmatch(path.stem):
            labels, (left, top) = read_labels(path), map(int, found.groups(0))
            box = _window(labels.shape, *np.nonzero(labels))
            return box.relative_to(Box(-top, -left, 0, 0)), labels[box.slices]
    return None


def _examples(images: pd.DataFrame) -> list[str]:
    """From the sparsest to the densest image of each group, so that nobody has picked them."""
    groups = [list(rows.sort_values("count")["image"]) for _, rows in images.groupby("condition", sort=False)]
    return [
        name
        for names in groups[:_EXAMPLES]
        for name in _evenly(names, max(1, min(6, _EXAMPLES // len(groups))))
    ]


def _evenly(names: list[str], count: int) -> list[str]:
    if count == 1:
        return names[len(names) // 2 :][:1]
    return (
        names
        if len(names) <= count
        else [names[i] for i in np.linspace(0, len(names) - 1, count).round().astype(int)]
    )


def _window(shape: tuple[int, int], rows: np.ndarray, columns: np.ndarray) -> Box:
    """All of an ordinary image; of a slide, a window around its middle cell."""
    if max(shape) <= _WINDOW_PX:
        return Box.whole(shape)
    row, column = (
        (int(rows[len(rows) // 2]), int(columns[len(rows) // 2]))
        if len(rows)
        else (shape[0] // 2, shape[1] // 2)
    )
    return Box(row, column, row, column).grown(_WINDOW_PX // 4).within(Box.whole(shape))
