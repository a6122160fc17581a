"""The `measure` step: counts and intensities from any tool's labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from celljury.annotations import read_regions
from celljury.core.box import tiles
from celljury.core.csv import write_csv
from celljury.core.errors import InputError, Problem, refuse
from celljury.core.parallel import in_threads
from celljury.core.progress import Progress, silent
from celljury.images import Channel, ImageRef, find_images, keeping_open
from celljury.images.names import name_of
from celljury.measure.cells import Geometry, Measured, Stack, Table, tabulate
from celljury.measure.pairs import pair_rows
from celljury.measure.regions import Row, region_names, region_rows, whole_image
from celljury.objects.cells import Cells
from celljury.stats.names import flags
from celljury.study.output import claim
from celljury.study.pairing import pair
from celljury.study.sheet import read_sheet
from celljury.study.tables import read_table
from celljury.workflow.labelled import is_one_file, read_cells
from celljury.workflow.paths import label_folder, optional_path
from celljury.workflow.reading import Reading
from celljury.workflow.rows import concatenated, repeated

_WINDOW_PX = 2048
_MODEL_FACTS = {"trained_on": False, "model_validated": True}
"""Columns of `predict`, and what holds where they are empty."""


@dataclass(frozen=True, eq=False)
class Measurement:
    """`images` has a row per image and region. `problems` names the images that could not be measured."""

    images: pd.DataFrame
    cells: pd.DataFrame
    problems: list[Problem]
    unpaired: list[Path]
    """Labels and regions of images that were not given."""


@keeping_open()
def measure_cells(
    images: str | Path,
    labels: str | Path,
    out: str | Path,
    *,
    regions: str | Path | None = None,
    samples: str | Path | None = None,
    channel: int | str | None = None,
    pixel_size_um: float | None = None,
    axes: str | None = None,
    stack: Stack = "max",
    plane_step: int = 1,
    min_area_px: float = 0,
    inner_labels: str | Path | None = None,
    inner_channel: int | str | None = None,
    progress: Progress = silent,
) -> Measurement:
    """Measure the cells that `labels` outlines, and write `cells.csv` and `images.csv` to `out`.

    With `samples`, the sheet's columns are added, so that `stats` can read the table. With `inner_labels`,
    the cells of a second marker, each cell is also classed by whether it holds one of them.
    """
    images, out = Path(images), Path(out)
    outlines = [label_folder(Path(path)) for path in (labels, inner_labels) if path is not None]
    regions, samples = optional_path(regions), optional_path(samples)
    found = find_images(images, axes=axes)
    names, reading = (
        [image.name for image in found.images],
        Reading(channel, pixel_size_um, stack, plane_step),
    )
    with claim(out, "measure", [images, *outlines, regions, samples]):
        spare: list[Problem] = []
        label_files = [_paired(names, path, spare) for path in outlines]
        region_files = _paired(names, regions, spare) if regions else {}
        sheet = read_sheet(samples, names, paired=True, independent_images=True) if samples else None
        refuse(sheet.problems if sheet else ())
        if sheet and "pixel_size_um" in sheet.table:
            reading = replace(
                reading, pixel_sizes_um=sheet.table.set_index("image")["pixel_size_um"].dropna().to_dict()
            )

        def one(ref: ImageRef) -> tuple[list[Row], Table] | InputError:
            try:
                markers = []
                for files, folder, own in zip(label_files, outlines, (channel, inner_channel), strict=False):
                    if ref.name not in files:
                        raise InputError(
                            ref.path,
                            f"It has no labels in {folder}.",
                            "Add them; an image without cells needs an empty mask.",
                        )
                    markers.append(
                        _measure_file(ref, files[ref.name], replace(reading, channel=own), min_area_px)
                    )
                return _tables(ref, markers, region_files.get(ref.name))
            except InputError as error:
                return error

        rows, cells, problems = [], [], list(found.problems)
        for done, result in enumerate(in_threads(one, found.images), 1):
            if isinstance(result, InputError):
                problems += result.problems
            else:
                rows += result[0]
                cells.append(result[1])
            progress("Measuring", done, len(names))
        refuse(() if rows else problems)
        table = pd.DataFrame(rows)
        if sheet:
            table = sheet.table.drop(columns=table.columns.drop("image"), errors="ignore").merge(
                table, on="image", how="right"
            )
        table = table.assign(**_model_facts(outlines, label_files, table["image"]))
        measurement = Measurement(
            table, pd.DataFrame(concatenated(cells)), problems, [Path(p.source) for p in spare]
        )
        (out / "images.csv").unlink(missing_ok=True)  # so that the two tables never come from two runs
        write_csv(out / "cells.csv", measurement.cells)
        write_csv(out / "images.csv", table)
        return measurement


def mean_intensities(channel: Channel, cells: Cells) -> np.ndarray:
    """Each cell's mean of the file's values. Only windows that hold cells are read, if the file allows it."""
    sums = np.zeros(len(cells))
    for plane in range(cells.shape[0]) if len(cells.shape) == 3 else [None]:
        for box in tiles(channel.shape, _WINDOW_PX if channel.streams else max(channel.shape)):
            if len((part := cells.within(box, plane or 0)).starts):
                sums += np.bincount(part.cell, channel.read(box, plane).ravel()[part.index], len(cells))
    return sums / cells.sizes_px


def _model_facts(
    folders: list[Path], label_files: list[dict[str, Path]], images: pd.Series
) -> dict[str, np.ndarray]:
    """What `predict` said of each image that its labels are for, so that `stats` can act on it."""
    said = []
    for folder, files in zip(folders, label_files, strict=True):
        if label_folder(folder.parent) == folder:
            source = folder.parent / "images.csv"
            rows = read_table(source)
            if {"image", *_MODEL_FACTS} <= set(rows.columns):
                names = images.map({name: name_of(path.relative_to(folder)) for name, path in files.items()})
                own = rows.set_index("image")[list(_MODEL_FACTS)].reindex(names)
                said.append(
                    [flags(own[key], str(source), empty=usual) for key, usual in _MODEL_FACTS.items()]
                )
    if not said:
        return {}
    trained, validated = np.array(said).swapaxes(0, 1)
    return {"trained_on": trained.any(axis=0), "model_validated": validated.all(axis=0)}


def _paired(names: list[str], path: Path, spare: list[Problem]) -> dict[str, Path]:
    """A file without an image may be a misnamed one, unless every image has its own."""
    if is_one_file(path) and len(names) == 1:
        return {names[0]: path}
    pairing = pair(names, path)
    refuse(pairing.problems if len(pairing.files) < len(names) else ())
    spare += pairing.problems
    return pairing.files


def _measure_file(
    ref: ImageRef, path: Path, reading: Reading, min_area_px: float
) -> tuple[Measured, Geometry]:
    with reading.open(ref) as channel:
        cells = read_cells(path, channel.shape, ref.path, stack=reading.stack != "max")
        if len(cells.shape) == 3 and cells.shape[0] != channel.planes:
            raise InputError(
                path,
                f"It has {cells.shape[0]} planes, and {ref.path} has {channel.planes}.",
                "Give labels of the whole stack.",
            )
        cells, geometry = cells.select(cells.sizes_px >= max(min_area_px, 1)), reading.geometry(channel)
        return tabulate(cells, mean_intensities(channel, cells), geometry), geometry


def _tables(
    ref: ImageRef, markers: list[tuple[Measured, Geometry]], region_file: Path | None
) -> tuple[list[Row], Table]:
    (measured, geometry), *inner = markers
    shape = measured.cells.shape
    regions = (
        read_regions(region_file, (shape[-2], shape[-1]), ref.path) if region_file else [whole_image(shape)]
    )
    rows = region_rows(measured, regions, geometry)
    if inner:
        rows = [
            row | more
            for row, more in zip(rows, pair_rows(inner[0][0], measured, regions, geometry), strict=True)
        ]
    cells = (
        {"image": repeated(ref.name, len(measured.cells))}
        | measured.table
        | {"region": region_names(measured, regions)}
    )
    return [{"image": ref.name} | row for row in rows], cells
