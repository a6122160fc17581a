"""The tasks of prediction. Each reads and writes files by their paths, so it can run on any worker."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from celljury.core.box import Box
from celljury.core.errors import InputError
from celljury.core.files import remove
from celljury.core.limits import SLIDE_PX
from celljury.core.parallel import in_threads
from celljury.images import ImageRef, write_labels, write_map
from celljury.images.pyramid import write_pyramid
from celljury.inference.ensemble import Ensemble
from celljury.inference.maps import Spread
from celljury.models.card import Card
from celljury.study.ledger import RECORDS, content_hash
from celljury.study.settings import Export
from celljury.workflow.counted import Counted, count_image, load_counted, save_counted
from celljury.workflow.reading import Reading
from celljury.workflow.slides import (
    MAX_BLOCK_PX,
    Slide,
    begin_slide,
    disagreement_reader,
    finish_slide,
    scan_blocks,
)

_TIFF, _PYRAMID = ".tif", ".ome.zarr"


@dataclass(frozen=True)
class Outputs:
    """Where the results of each image go."""

    folder: Path
    exports: tuple[Export, ...] = ()

    def labels(self, name: str) -> Path:
        """A TIFF, or the OME-Zarr pyramid that a slide has instead."""
        return self._picture("labels", name)

    def disagreement(self, name: str) -> Path:
        return self._picture("disagreement", name)

    def record(self, name: str) -> Path:
        return self.folder / RECORDS / "cells" / f"{name}.safetensors"

    def blocks(self, key: str = "") -> Path:
        return self.folder / RECORDS / "blocks" / key

    def exported(self, name: str) -> dict[Export, Path]:
        suffixes = {"rois": "zip", "geojson": "geojson", "overlays": "jpg"}
        return {kind: self.folder / kind / f"{name}.{suffixes[kind]}" for kind in self.exports}

    def files(self, name: str) -> list[Path]:
        return [self.labels(name), self.disagreement(name), *self.exported(name).values()]

    def _picture(self, kind: str, name: str) -> Path:
        pyramid = self.folder / kind / f"{name}{_PYRAMID}"
        return pyramid if pyramid.is_dir() else self.folder / kind / f"{name}{_TIFF}"


@dataclass(frozen=True, eq=False)
class Job:
    """One image. `key` is the hash of all that its cells depend on."""

    ref: ImageRef
    key: str
    reading: Reading
    outputs: Outputs
    card: Card
    ensemble: Callable[[], Ensemble]
    variants: bool
    block_px: int | None


def stamp(job: Job, hash_of: Callable[[Path], str] = content_hash) -> dict[str, object]:
    """What the record of an image says if its results are complete, current and untouched."""
    pictures = (job.outputs.labels(job.ref.name), job.outputs.disagreement(job.ref.name))
    return {"key": job.key, "files": [hash_of(path) for path in pictures if path.exists()]}


def begin(job: Job, spread: Spread = map) -> Slide | InputError | None:
    """Finish an ordinary image; survey a slide."""
    ensemble = job.ensemble()
    try:
        with job.reading.open(job.ref) as channel:
            if job.block_px or math.prod(channel.shape) > MAX_BLOCK_PX:
                folder = job.outputs.blocks(job.key)
                return begin_slide(
                    channel, job.reading, ensemble, folder, variants=job.variants, block_px=job.block_px
                )
            counted, disagreement = count_image(
                channel, job.reading, ensemble, job.card, variants=job.variants, spread=spread
            )
    except InputError as error:
        return error
    _store(job, counted, lambda box: disagreement[box.slices])
    return None


def scan(batch: tuple[Job, Slide, Sequence[Box]]) -> InputError | None:
    job, slide, boxes = batch
    ensemble = job.ensemble()
    try:
        with job.reading.open(job.ref) as channel:
            scan_blocks(slide, channel, ensemble, boxes)
    except InputError as error:
        return error
    return None


def finish(scanned: tuple[Job, Slide]) -> InputError | None:
    job, slide = scanned
    ensemble = job.ensemble()
    try:
        counted = finish_slide(slide, ensemble, job.card)
    except InputError as error:
        return error
    _store(job, counted, disagreement_reader(slide))
    return None


def export(job: Job) -> InputError | None:
    from celljury.workflow.export import export_cells

    found = load_counted(job.outputs.record(job.ref.name), variants=False).found
    try:
        with job.reading.open(job.ref) as channel:
            export_cells(found, channel, job.card.about.marker or None, job.outputs.exported(job.ref.name))
    except InputError as error:
        return error
    return None


def _store(job: Job, counted: Counted, disagreement: Callable[[Box], np.ndarray]) -> None:
    """The record comes last and names the pictures by their hashes, so nothing half done passes for done."""
    cells, size_um, whole = (
        counted.found.cells,
        counted.geometry.pixel_size_um,
        Box.whole(counted.found.cells.shape),
    )
    z_step_um = counted.geometry.z_step_um if len(cells.shape) == 3 else None
    as_pyramid = math.prod(whole.shape) > SLIDE_PX
    labels, doubt = (
        job.outputs.folder / kind / f"{job.ref.name}{_PYRAMID if as_pyramid else _TIFF}"
        for kind in ("labels", "disagreement")
    )
    if as_pyramid:
        dtype = np.uint16 if len(cells) < 2**16 else np.uint32
        writes = [
            lambda: write_pyramid(
                labels, cells.shape, dtype, cells.labels_in, size_um, z_step_um, labels=True
            ),
            lambda: write_pyramid(doubt, whole.shape, np.uint8, lambda box, _: disagreement(box), size_um),
        ]
        list(in_threads(lambda write: write(), writes))
    else:
        for earlier in (labels, doubt):
            remove(earlier.with_suffix(_PYRAMID))
        write_labels(labels, cells.labels(), size_um, z_step_um)
        write_map(doubt, disagreement(whole), size_um)
    save_counted(counted, job.outputs.record(job.ref.name), stamp(job))
