"""The `consensus` step: consensus labels and tables of rater agreement."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from celljury.consensus.agreement import contrasts, fleiss_kappa, objects_across_raters
from celljury.consensus.reference import Reference
from celljury.core.csv import write_csv
from celljury.core.errors import refuse
from celljury.core.limits import SLIDE_PX
from celljury.core.parallel import in_threads
from celljury.core.progress import Progress, silent
from celljury.images import ImageRef, find_images, keeping_open, write_labels
from celljury.objects.cells import Cells
from celljury.objects.labels import components
from celljury.objects.similarity import IOU_THRESHOLDS, similarity, sparse_similarity
from celljury.study.output import claim, keep_only
from celljury.workflow.paths import optional_path
from celljury.workflow.reading import Reading
from celljury.workflow.references import load_references


@dataclass(frozen=True, eq=False)
class Agreement:
    """The tables that `consensus` writes, each as `<name>.csv`. docs/commands.md lists their columns."""

    raters: pd.DataFrame
    images: pd.DataFrame
    scores: pd.DataFrame
    thresholds: pd.DataFrame
    pairs: pd.DataFrame
    objects: pd.DataFrame

    @classmethod
    def read(cls, folder: Path) -> Agreement:
        text = dict.fromkeys(("image", "rater", "other"), str)
        tables = (folder / f"{name}.csv" for name in cls.__dataclass_fields__)
        return cls(*(pd.read_csv(path, dtype=text, keep_default_na=False, na_values=[""]) for path in tables))


@keeping_open()
def build_consensus(
    raters: str | Path,
    out: str | Path,
    *,
    images: str | Path | None = None,
    ignore: str | Path | None = None,
    majority: bool = False,
    min_area_px: float | None = None,
    channel: int | str | None = None,
    progress: Progress = silent,
) -> Agreement:
    """Combine the raters' outlines into `out/labels`, and measure how well the raters agree.

    `raters` has one subfolder per rater. `images` is needed for ROIs and GeoJSON, and adds the contrast of
    each object. Objects under `min_area_px`, by default the smallest that a rater outlined, are left out.
    """
    raters, out, images, ignore = Path(raters), Path(out), optional_path(images), optional_path(ignore)
    with claim(out, "consensus", [raters, images, ignore]):
        refs, reading = None, Reading(channel)
        if images is not None:
            found = find_images(images)
            refuse(found.problems)
            refs = found.images
        references = load_references(
            raters, refs, ignore=ignore, min_area_px=min_area_px, majority=majority, progress=progress
        )
        return write_consensus(references, out, refs, reading, progress)


def write_consensus(
    references: Sequence[Reference],
    out: Path,
    images: Sequence[ImageRef] | None,
    reading: Reading,
    progress: Progress,
) -> Agreement:
    refs, by_image = {image.name: image for image in images or ()}, defaultdict(list)
    for reference in references:
        by_image[reference.field.image].append(reference)

    def one_image(name: str) -> tuple[list[Path], list[dict[str, list]]]:
        pixel_size_um, pixels = None, list[np.ndarray | None]([None] * len(by_image[name]))
        if name in refs:
            with reading.open(refs[name]) as channel:
                pixel_size_um = reading.geometry(channel).pixel_size_um
                pixels = [channel.read(reference.field.box) for reference in by_image[name]]
        return _write_labels(by_image[name], out, pixel_size_um), list(map(_rows, by_image[name], pixels))

    written, rows = [], defaultdict[str, list](list)
    for done, (paths, fields) in enumerate(in_threads(one_image, by_image), 1):
        written += paths
        for field in fields:
            for table, more in field.items():
                rows[table] += more
        progress("Rater agreement", done, len(by_image))
    keep_only(out / "labels", written)
    agreement = _tables(rows)
    for name in agreement.__dataclass_fields__:
        write_csv(out / f"{name}.csv", getattr(agreement, name))
    return agreement


def _write_labels(references: Sequence[Reference], out: Path, pixel_size_um: float | None) -> list[Path]:
    """One file at the image's size; for a slide, one for each outlined window."""
    field = references[0].field
    if np.prod(field.image_shape) > SLIDE_PX and field.box.shape != field.image_shape:
        pictures = {
            f"{r.field.image} (x {r.field.box.left}, y {r.field.box.top}, {n})": r.cells.labels()
            for n, r in enumerate(references, 1)
        }
    else:
        labels, count = np.zeros(field.image_shape, np.int32), 0
        for reference in references:
            own = reference.cells.labels()
            labels[reference.field.box.slices][own > 0] = own[own > 0].astype(np.int32) + count
            count += len(reference.cells)
        pictures = {field.image: labels}
    paths = [out / "labels" / f"{name}.tif" for name in pictures]
    for path, picture in zip(paths, pictures.values(), strict=True):
        write_labels(path, picture, pixel_size_um)
    return paths


def _rows(reference: Reference, pixels: np.ndarray | None) -> dict[str, list[Any]]:
    name = reference.field.name
    raters = {rater: reference.countable(labels) for rater, labels in reference.field.raters.items()}
    connected = reference.countable(components(reference.foreground.labels()))
    sparse = {rater: Cells.from_labels(labels) for rater, labels in raters.items()}
    objects = objects_across_raters(list(sparse.values()))
    votes = np.count_nonzero(objects, axis=1)
    contrast = (
        np.full(len(votes), np.nan) if pixels is None else contrasts(objects, list(raters.values()), pixels)
    )
    return {
        "images": [
            {
                "image": name,
                "raters": len(raters),
                "count": len(reference.cells),
                "kappa": fleiss_kappa(votes, len(raters)),
                "min_area_px": reference.min_area_px,
            }
        ],
        "scores": [
            {"image": name, "rater": rater}
            | match.row()
            | {
                "f1_vs_others": reference.raters_vs_others.get(rater, np.nan),
                "f1_connected": similarity(connected, raters[rater]).f1(),
                "sensitivity": reference.sensitivity[rater],
                "specificity": reference.specificity[rater],
                "raters": len(raters),
            }
            for rater, match in reference.raters.items()
        ],
        "thresholds": [
            (rater, iou, match.precision(iou), match.recall(iou), match.f1(iou))
            for rater, match in reference.raters.items()
            for iou in IOU_THRESHOLDS
            if len(raters) > 1
        ],
        "pairs": [(a, b, sparse_similarity(sparse[a], sparse[b]).f1()) for a, b in combinations(raters, 2)],
        "objects": [
            (name, marked, len(raters), value)
            for marked, value in zip(votes.tolist(), contrast.tolist(), strict=True)
        ],
    }


def _tables(rows: dict[str, list[Any]]) -> Agreement:
    scores = pd.DataFrame(rows["scores"])
    # Alone on an image, a rater is the consensus; that says nothing about them.
    means = [
        "f1",
        "f1_vs_others",
        "f1_connected",
        "precision",
        "recall",
        "mean_iou",
        "dice",
        "count_error",
        "sensitivity",
        "specificity",
    ]
    totals = scores.groupby("rater").agg(images=("image", "size"), cells=("count", "sum"))
    thresholds = pd.DataFrame(rows["thresholds"], columns=["rater", "iou", "precision", "recall", "f1"])
    return Agreement(
        raters=totals.join(scores[scores["raters"] > 1].groupby("rater")[means].mean()).reset_index(),
        images=pd.DataFrame(rows["images"]),
        scores=scores,
        thresholds=thresholds.groupby(["rater", "iou"], as_index=False).mean(),
        pairs=pd.DataFrame(rows["pairs"], columns=["rater", "other", "f1"])
        .groupby(["rater", "other"], as_index=False)
        .mean(),
        objects=pd.DataFrame(rows["objects"], columns=["image", "marked_by", "raters", "contrast"]),
    )
