"""The `predict` step: labels, cell tables and image quality for a folder of images."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from celljury.core.csv import write_csv
from celljury.core.errors import InputError, Problem, refuse
from celljury.core.files import value_hash
from celljury.core.parallel import cores, in_threads
from celljury.core.progress import Progress, silent
from celljury.core.version import __version__
from celljury.images import ImageRef, find_images, keeping_open
from celljury.inference.quality import assess
from celljury.measure.cells import Stack
from celljury.measure.regions import region_rows, whole_image
from celljury.models.card import Card
from celljury.models.library import locate
from celljury.models.store import Model, load_model
from celljury.study.ledger import RECORDS, Ledger
from celljury.study.output import claim, keep_only
from celljury.study.settings import Export
from celljury.workflow import jobs
from celljury.workflow.cluster import current_cluster, on_cluster, task_slots, tasks
from celljury.workflow.counted import Counted, load_counted, stamp_of
from celljury.workflow.jobs import Job, Outputs
from celljury.workflow.loading import local_loader, worker_loader
from celljury.workflow.reading import Reading
from celljury.workflow.rows import columns, concatenated, repeated
from celljury.workflow.slides import Slide

_RECORD_FORMAT = 3
_BLOCKS_PER_TASK = {True: 8, False: 32}
"""A task opens its image once, which costs more if that means decoding all of it (False)."""


@dataclass(frozen=True)
class Prediction:
    """`images` has the rows of `images.csv`. `problems` names the images that could not be read."""

    out: Path
    card: Card
    images: list[dict[str, Any]]
    problems: list[Problem]

    @property
    def counts(self) -> dict[str, int]:
        return {row["image"]: row["count"] for row in self.images}


@keeping_open()
def predict(
    model: str | Path,
    images: str | Path,
    out: str | Path,
    *,
    channel: int | str | None = None,
    pixel_size_um: float | None = None,
    axes: str | None = None,
    stack: Stack = "max",
    plane_step: int = 1,
    export: Sequence[Export] = (),
    device: str = "auto",
    scheduler: str | None = None,
    block_px: int | None = None,
    progress: Progress = silent,
) -> Prediction:
    """Find the cells in an image or a folder of images with a model: a folder, or a name in the library.

    Images that `out` already has, unchanged, are not computed again. `export` adds ImageJ ROI sets, QuPath
    GeoJSON or overlay pictures. An image that cannot be read does not stop the others. `scheduler` is the
    address of a Dask cluster to work on. `block_px` cuts every image into blocks, as slides are; the cells
    do not depend on it.
    """
    if block_px is not None and block_px < 1:
        raise InputError("block size", f"{block_px} is too small.", "Give a number of pixels, such as 1024.")
    folder, images, out = locate(model), Path(images), Path(out)
    loaded, reading = load_model(folder), Reading(channel, pixel_size_um, stack, plane_step)
    found = find_images(images, axes=axes)
    with claim(out, "predict", [images, folder]) as ledger, on_cluster(scheduler, records=out / RECORDS):
        outputs = Outputs(out, tuple(dict.fromkeys(export)))
        done, problems = predict_images(
            loaded,
            found.images,
            reading,
            outputs,
            ledger,
            device=device,
            block_px=block_px,
            progress=progress,
        )
        rows, cells = [], []
        for name in done:
            counted = load_counted(outputs.record(name), variants=False)
            row = region_rows(counted.found, [whole_image(counted.found.cells.shape)], counted.geometry)[0]
            del row["region"]
            rows.append({"image": name} | row | image_facts(counted, loaded.card))
            cells.append({"image": repeated(name, len(counted.found.cells))} | counted.found.table)
        (out / "images.csv").unlink(missing_ok=True)  # so that the two tables never come from two runs
        write_csv(out / "cells.csv", concatenated(cells))
        write_csv(out / "images.csv", columns(rows))
        return Prediction(out, loaded.card, rows, [*found.problems, *problems.values()])


def image_facts(counted: Counted, card: Card) -> dict[str, Any]:
    quality = assess(counted.features, card.typical)
    return {
        "pixel_size_um": counted.geometry.pixel_size_um,
        "quality_score": quality.score,
        "quality_flag": quality.flag,
        "trained_on": counted.pixel_hash in card.seen_hashes,
        "model_validated": card.verdict.validated,
    }


def predict_images(
    model: Model,
    images: Sequence[ImageRef],
    reading: Reading,
    outputs: Outputs,
    ledger: Ledger,
    *,
    variants: bool = False,
    device: str = "auto",
    block_px: int | None = None,
    progress: Progress = silent,
) -> tuple[list[str], dict[str, Problem]]:
    """Bring the outputs up to date. Returns the images that have results, and why the others have none.

    If no image can be read, that is bad input, and earlier results stay as they are.
    """
    problems, fingerprint = dict[str, Problem](), model.fingerprint
    if current_cluster():  # a worker's current folder is another
        images = [replace(ref, path=ref.path.absolute()) for ref in images]
        outputs = replace(outputs, folder=outputs.folder.absolute())
        loader = worker_loader(model, device, outputs.folder / RECORDS / "model")
    else:
        loader = local_loader(model, device, images)

    def plan(ref: ImageRef) -> tuple[Job, bool] | None:
        """The image's job, and whether it is done."""
        own = reading.of(ref.name)
        try:
            sources = [ledger.hash(path) for path in ref.files]
        except OSError as error:
            cause = f"It cannot be read ({error.strerror})."
            problems[ref.name] = Problem(str(ref.path), cause, "Check the file and its rights.")
            return None
        inputs = [fingerprint, ref.name, sources, ref.scene, ref.axes, asdict(own), variants]
        key = value_hash([__version__, _RECORD_FORMAT, *inputs])
        job = Job(ref, key, own, outputs, model.card, loader, variants, block_px)
        return job, stamp_of(outputs.record(ref.name)) == jobs.stamp(job, ledger.hash)

    planned = list(filter(None, in_threads(plan, images)))
    due = [job for job, is_done in planned if not is_done]
    keep_only(outputs.blocks(), [outputs.blocks(job.key) for job in due])
    if slides := _begin(due, len(images), problems, progress):
        _scan(slides, problems, progress)
    if outputs.exports:
        _export([job for job, _ in planned if job.ref.name not in problems], ledger, problems, progress)

    done = [ref.name for ref in images if ref.name not in problems]
    problems = {ref.name: problems[ref.name] for ref in images if ref.name in problems}
    if not done:
        refuse(problems.values())
    wanted = [path for name in done for path in (*outputs.files(name), outputs.record(name))]
    for kind in ("labels", "disagreement", "rois", "geojson", "overlays", f"{RECORDS}/cells"):
        keep_only(outputs.folder / kind, wanted)
    for scratch in (outputs.blocks(), outputs.folder / RECORDS / "model"):
        shutil.rmtree(scratch, ignore_errors=True)
    return done, problems


def _begin(
    due: list[Job], total: int, problems: dict[str, Problem], progress: Progress
) -> list[tuple[Job, Slide]]:
    """Finish the ordinary images, and return the slides."""
    slides = {}
    progress("Finding cells", total - len(due), total)
    with ThreadPoolExecutor(cores()) as members:
        # With fewer images than cores, the members of one image run side by side instead.
        few = current_cluster() is None and len(due) < 2 * cores()
        with tasks(partial(jobs.begin, spread=members.map) if few else jobs.begin, due, progress) as results:
            for number, (job, result) in enumerate(results, total - len(due) + 1):
                if isinstance(result, Slide):
                    slides[job] = result
                elif result:
                    problems[job.ref.name] = result.problems[0]
                progress("Finding cells", number, total)
    return [(job, slides[job]) for job in due if job in slides]


def _scan(slides: list[tuple[Job, Slide]], problems: dict[str, Problem], progress: Progress) -> None:
    unscanned = [slide.unscanned() for _, slide in slides]
    total, left = sum(len(slide.blocks) for _, slide in slides), sum(map(len, unscanned))
    share, batches = max(1, left // (8 * task_slots())), []
    for (job, slide), boxes in zip(slides, unscanned, strict=True):
        size = min(share, _BLOCKS_PER_TASK[slide.streams])
        batches += [(job, slide, boxes[first : first + size]) for first in range(0, len(boxes), size)]
    progress("Finding cells in slides", total - left, total)
    with tasks(jobs.scan, batches, progress) as scanned:
        for (job, _, boxes), error in scanned:
            if error:
                problems[job.ref.name] = error.problems[0]
            left -= len(boxes)
            progress("Finding cells in slides", total - left, total)
    complete = [(job, slide) for job, slide in slides if job.ref.name not in problems]
    with tasks(jobs.finish, complete, progress, threads=1) as finished:  # one slide's cells in memory
        for number, ((job, slide), error) in enumerate(finished, 1):
            shutil.rmtree(slide.folder, ignore_errors=True)
            if error:
                problems[job.ref.name] = error.problems[0]
            progress("Writing the slides' labels", number, len(complete))


def _export(every: list[Job], ledger: Ledger, problems: dict[str, Problem], progress: Progress) -> None:
    """Exports are made from the stored cells, so asking for another kind finds no cell again."""

    def entry(job: Job) -> tuple[str, dict[str, Any]]:
        place = job.outputs.record(job.ref.name).absolute().relative_to(ledger.folder.absolute()).as_posix()
        inputs = {"cells": job.key, "class": job.card.about.marker, "kinds": sorted(job.outputs.exports)}
        return f"exports/{value_hash(place)}", inputs

    due = [job for job in every if ledger.recall(*entry(job)) is None]
    slides = any(job.outputs.labels(job.ref.name).is_dir() for job in due)
    with tasks(jobs.export, due, progress, threads=1 if slides else None) as results:
        for number, (job, error) in enumerate(results, 1):
            if error:
                problems[job.ref.name] = error.problems[0]
            else:
                ledger.record(*entry(job), job.outputs.exported(job.ref.name).values())
            progress("Exporting", number, len(due))
