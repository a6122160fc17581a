"""Training an ensemble's members side by side, here or on a cluster."""

from __future__ import annotations

import math
import pickle
import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

import numpy as np
import xxhash

from celljury.consensus.reference import Reference
from celljury.core.files import value_hash, write_bytes
from celljury.core.parallel import cores, in_threads
from celljury.core.progress import CURVE, Progress
from celljury.core.version import __version__
from celljury.models.plan import Plan
from celljury.models.recipes import Recipe
from celljury.models.store import Weights, weights_hash
from celljury.objects.similarity import similarity
from celljury.workflow.annotated import Annotated
from celljury.workflow.cluster import Relay, current_cluster
from celljury.workflow.loading import ensemble_on

if TYPE_CHECKING:
    from celljury.training.atlas import Atlas
    from celljury.training.fit import Fitted

_CURVE_IMAGES = 2


@dataclass(frozen=True, eq=False)
class Fold:
    """The annotated images, by index, that a member learns from and is tested on."""

    teaching: tuple[int, ...]
    held_out: tuple[int, ...]
    start: Weights | None


@dataclass(frozen=True, eq=False)
class _Lesson:
    """All that the members of one ensemble learn from and are watched on."""

    planes: list[np.ndarray]
    watched: dict[int, Annotated]
    folds: Sequence[Fold]
    keys: list[str]
    """For each member, the hash of all that determines it."""
    plan: Plan
    recipe: Recipe
    steps: int
    seed: int
    device: str
    scratch: Path


def fit_members(
    annotated: Sequence[Annotated],
    folds: Sequence[Fold],
    plan: Plan,
    recipe: Recipe,
    steps: int,
    *,
    seed: int,
    rater: str | None,
    device: str,
    scratch: Path,
    progress: Progress,
) -> list[Fitted]:
    """Each member keeps its state in `scratch`, and goes on from there on whichever machine."""
    planes = list(in_threads(lambda field: _planes(field, plan, recipe, rater), annotated))
    common = [__version__, [xxhash.xxh3_128_hexdigest(image.data) for image in planes], repr(recipe), steps]
    keys = [
        value_hash(
            [*common, (seed, n), fold.teaching, fold.held_out, fold.start and weights_hash(fold.start)]
        )
        for n, fold in enumerate(folds, 1)
    ]
    watched = {i: annotated[i] for fold in folds for i in _watched(fold, recipe)}
    lesson = _Lesson(planes, watched, folds, keys, plan, recipe, steps, seed, device, scratch.absolute())
    done = [0] * len(folds)

    def listen(task: str, step: int, total: int) -> None:
        """A member reports its steps under its index."""
        if task.isdecimal():
            done[int(task)] = step
            progress("Training", sum(done), steps * len(folds))
        else:
            progress(task, step, total)

    if (cluster := current_cluster()) is None:
        return _fit_here(lesson, listen)
    path, members = lesson.scratch / "lesson", range(len(folds))
    write_bytes(path, pickle.dumps(lesson))
    work = partial(_fit_on_worker, path, Relay(cluster.topic))
    with closing(cluster.results(work, members, progress, listen)) as results:
        fitted = dict(results)
    return [fitted[index] for index in members]


def _fit_here(lesson: _Lesson, listen: Progress) -> list[Fitted]:
    """Small networks train fastest with a thread each. Large ones take turns, as all do on MPS."""
    atlas, stop = _atlas(lesson), threading.Event()
    side_by_side = 1 if lesson.recipe.published or atlas.device.type == "mps" else len(lesson.folds)

    def tell(task: str, step: int, total: int) -> None:
        if stop.is_set():
            raise CancelledError
        listen(task, step, total)

    with ThreadPoolExecutor(side_by_side) as pool:
        threads = max(1, cores() // side_by_side)
        futures = [
            pool.submit(_fit, lesson, atlas, index, threads, tell) for index in range(len(lesson.folds))
        ]
        try:
            while True:
                # Waiting in short spells lets Ctrl-C through on Windows.
                finished, running = wait(futures, 0.5, FIRST_EXCEPTION)
                results = {future: future.result() for future in finished}
                if not running:
                    return [results[future] for future in futures]
        finally:
            stop.set()


def _fit_on_worker(path: Path, tell: Progress, index: int) -> Fitted:
    """The file is the client's own message to its workers, written anew for every run."""
    lesson = pickle.loads(path.read_bytes())
    return _fit(lesson, _atlas(lesson), index, cores() if lesson.recipe.published else 1, tell)


def _atlas(lesson: _Lesson) -> Atlas:
    """Takes the planes out of the lesson, so that they are in memory once."""
    from celljury.training.atlas import Atlas
    from celljury.training.device import choose_device

    atlas = Atlas.of(lesson.planes, choose_device(lesson.device))
    lesson.planes.clear()
    return atlas


def _fit(lesson: _Lesson, atlas: Atlas, index: int, threads: int, tell: Progress) -> Fitted:
    from celljury.training.fit import Job, fit

    fold, recipe = lesson.folds[index], lesson.recipe
    watched = [lesson.watched[i] for i in _watched(fold, recipe)]
    references = [choosing_part(field.reference, recipe) for field in watched]

    def score(step: int, weights: Weights) -> float:
        member = ensemble_on(atlas.device.type, recipe.architecture, lesson.plan, [weights])
        found = (field.find(member).cells.labels() for field in watched)
        values = [
            r.f1(similarity(r.cells.labels(), r.countable(labels)))
            for r, labels in zip(references, found, strict=True)
        ]
        f1 = median([value for value in values if not math.isnan(value)] or [math.nan])
        if not math.isnan(f1):
            tell(CURVE.format(member=index + 1, f1=f1), step, lesson.steps)
        return f1

    try:
        return fit(
            Job(recipe, lesson.steps, (lesson.seed, index + 1), fold.teaching, fold.start),
            atlas,
            score=score,
            on_step=lambda step: tell(str(index), step, lesson.steps),
            state_file=lesson.scratch / f"{lesson.keys[index]}.pt",
            progress=tell,
            threads=threads,
        )
    except RuntimeError as error:
        if isinstance(error.__context__, OSError):  # how torch reports a full disk
            raise error.__context__ from None
        raise


def _watched(fold: Fold, recipe: Recipe) -> tuple[int, ...]:
    return fold.held_out[: None if recipe.published else _CURVE_IMAGES]


def choosing_part(reference: Reference, recipe: Recipe) -> Reference:
    """Where a held-out image may choose the checkpoint: its top half, if the recipe chooses one."""
    return _half(reference, top=True) if recipe.published else reference


def scored_part(reference: Reference, recipe: Recipe) -> Reference:
    """Where a held-out image is scored: on pixels that had no say in the checkpoint."""
    return _half(reference, top=False) if recipe.published else reference


def _half(reference: Reference, *, top: bool) -> Reference:
    field = reference.field
    ignore = np.zeros(field.box.shape, bool) if field.ignore is None else field.ignore.copy()
    middle = len(ignore) // 2
    ignore[slice(middle, None) if top else slice(middle)] = True
    return Reference.of(replace(field, ignore=ignore), reference.min_area_px, kind=reference.kind)


def _planes(field: Annotated, plan: Plan, recipe: Recipe, rater: str | None) -> np.ndarray:
    from celljury.training.targets import Example, planes

    drawn = field.reference.field.raters
    labels = field.reference.cells.labels()
    if rater in drawn:
        labels = field.reference.countable(drawn[rater])
    votes = np.stack([own > 0 for own in ([labels] if rater else drawn.values())]).mean(0, np.float32)
    example = Example(
        field.pixels,
        field.levels(plan),
        plan.zoom_for(field.pixel_size_um),
        labels,
        votes,
        field.reference.field.ignore,
    )
    return planes(example, published=recipe.published)
