"""The `compare` step: object-level similarity of two folders of outlines."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from celljury.annotations import Outlines, read_area, read_outlines
from celljury.core.box import Shape
from celljury.core.csv import write_csv
from celljury.core.errors import InputError, refuse
from celljury.core.parallel import in_threads
from celljury.core.pixels import PixelSet
from celljury.core.progress import Progress, silent
from celljury.images.names import name_of
from celljury.objects.cells import Cells
from celljury.objects.contacts import crossings, cut
from celljury.objects.similarity import (
    IOU_THRESHOLDS,
    MATCH_IOU,
    Similarity,
    point_similarity,
    sparse_similarity,
)
from celljury.study.output import claim
from celljury.study.pairing import Pairing, common_names, pair, pair_by_shared_name
from celljury.workflow.labelled import cells_of, is_one_file, is_slide_labels, read_slide_labels
from celljury.workflow.paths import label_folder, optional_path


@dataclass(frozen=True, eq=False)
class Comparison:
    """`images` has the scores of each image, and `thresholds` their means at each IoU.

    `unpaired` are the files that only one side has; they are not scored.
    """

    images: pd.DataFrame
    thresholds: pd.DataFrame
    unpaired: list[Path]

    @property
    def means(self) -> dict[str, float]:
        """Over the images in which each score is defined."""
        return self.images[["f1", "precision", "recall", "mean_iou", "dice", "count_error"]].mean().to_dict()


def compare(
    reference: str | Path,
    other: str | Path,
    out: str | Path | None = None,
    *,
    iou: float = MATCH_IOU,
    min_area_px: float = 0,
    ignore: str | Path | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Match the cells of `other` to those of `reference`: two files, or two folders paired by name.

    One side may hold points instead of outlines; a point then matches the cell that it lies in.
    """
    if not 0 <= iou < 1:
        raise InputError("iou", f"{iou} is not between 0 and 1.", "Give a threshold such as 0.5.")
    sides, out, ignore = (
        [label_folder(Path(reference)), label_folder(Path(other))],
        optional_path(out),
        optional_path(ignore),
    )
    with nullcontext() if out is None else claim(out, "compare", [*sides, ignore]):
        first, second, ignored = _files(sides, ignore)
        names, matches = [name for name in first if name in second], list[Similarity]()
        if not names:
            raise InputError(
                other,
                f"No file here has the name of one in {reference}.",
                "Name the files after their images.",
            )
        for match in in_threads(
            lambda name: _match(first[name], second[name], ignored.get(name), min_area_px), names
        ):
            matches.append(match)
            progress("Comparing", len(matches), len(names))
        curves = [(t, m.precision(t), m.recall(t), m.f1(t)) for m in matches for t in IOU_THRESHOLDS]
        result = Comparison(
            pd.DataFrame(
                [{"image": name} | match.row(iou) for name, match in zip(names, matches, strict=True)]
            ),
            pd.DataFrame(curves, columns=["iou", "precision", "recall", "f1"])
            .groupby("iou", as_index=False)
            .mean(),
            [
                path
                for own, rest in ((first, second), (second, first))
                for name, path in own.items()
                if name not in rest
            ],
        )
        if out is not None:
            write_csv(out / "images.csv", result.images)
            write_csv(out / "thresholds.csv", result.thresholds)
        return result


def _files(sides: list[Path], ignore: Path | None) -> list[dict[str, Path]]:
    if all(is_one_file(side) for side in sides):
        return [{name_of(Path(sides[0].name)): path} if path else {} for path in (*sides, ignore)]
    names = common_names(sides)
    pairings = [pair(names, side) for side in sides]
    pairings.append(pair_by_shared_name(names, ignore) if ignore else Pairing({}, []))
    refuse(problem for pairing in pairings for problem in pairing.problems)
    return [pairing.files for pairing in pairings]


def _match(reference: Path, other: Path, ignore: Path | None, min_area_px: float) -> Similarity:
    first = _read(reference, None, reference)
    second = _read(other, _shape(first), reference)
    shape = _shape(first) or _shape(second) or _canvas(first, second)
    marks = [
        side.marked for side in (first, second) if isinstance(side, Outlines) and side.marked is not None
    ]
    ignored = [_area(ignore, shape, reference)] if ignore else []

    def cells(side: Cells | Outlines) -> Cells:
        found = side if isinstance(side, Cells) else cells_of(side, shape)
        for area in (*marks, *ignored):
            found = cut(found, area, inside=area in marks)
        return found.select(found.sizes_px >= max(min_area_px, 1))

    clicks = [
        side.points if isinstance(side, Outlines) and not side.cells else () for side in (first, second)
    ]
    if all(clicks):
        raise InputError(
            other,
            f"It holds only points, and so does {reference}.",
            "Compare points with outlines or labels.",
        )
    if not any(clicks):
        return sparse_similarity(cells(first), cells(second))
    rows, columns = np.array([(point.row, point.column) for point in clicks[0] or clicks[1]]).T
    usable = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
    for area in (*marks, *ignored):
        usable &= area.contains(rows, columns) == (area in marks)
    outlined = cells(second if clicks[0] else first)
    # One row of labels stands for the image: the label under each point, and the highest there is.
    under = np.zeros((1, usable.sum() + 1), np.int32)
    at = (rows * shape[1] + columns)[usable]
    point, run, _ = crossings(at, at + 1, outlined)
    under[0, point], under[0, -1] = outlined.owners[run] + 1, len(outlined)
    return point_similarity(under, 0 * at, np.arange(len(at)), points_are_reference=bool(clicks[0]))


def _read(path: Path, shape: Shape | None, image: Path) -> Cells | Outlines:
    return (
        read_slide_labels(path, shape, image) if is_slide_labels(path) else read_outlines(path, shape, image)
    )


def _shape(side: Cells | Outlines) -> Shape | None:
    return (side.shape[0], side.shape[1]) if side.shape else None


def _area(path: Path, shape: Shape, image: Path) -> PixelSet:
    slide = is_slide_labels(path)
    return read_slide_labels(path, shape, image).covered() if slide else read_area(path, shape, image)


def _canvas(*sides: Cells | Outlines) -> Shape:
    """The smallest image that holds outlines which do not know their own."""
    drawn = [side for side in sides if isinstance(side, Outlines)]
    corners = [cell.pixels.box[2:] for side in drawn for cell in side.cells]
    corners += [(point.row + 1, point.column + 1) for side in drawn for point in side.points]
    rows, columns = np.max([(1, 1), *corners], axis=0).tolist()
    return rows, columns
