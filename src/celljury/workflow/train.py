"""The `train` step: a k-fold ensemble, held to the expert gate."""

from __future__ import annotations

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from celljury.core.errors import InputError
from celljury.core.parallel import in_threads
from celljury.core.progress import Progress, silent
from celljury.inference import quality
from celljury.inference.confidence import calibrate
from celljury.inference.ensemble import Ensemble
from celljury.models.architecture import Architecture
from celljury.models.card import About, Card, Member, Training
from celljury.models.folds import assign_folds, units
from celljury.models.gate import ImageScore, judge
from celljury.models.library import SHIPPED, START_KEYWORDS, STARTING_POINTS, locate
from celljury.models.plan import Kind, Plan, derive_plan
from celljury.models.recipes import Recipe, recipe_named
from celljury.models.store import Model, load_model, save_model, weights_hash
from celljury.objects.similarity import matched
from celljury.study.ledger import RECORDS
from celljury.study.output import claim
from celljury.workflow.annotated import Annotated, load_annotated
from celljury.workflow.cluster import current_cluster, on_cluster
from celljury.workflow.loading import ensemble_on
from celljury.workflow.members import Fold, fit_members, scored_part
from celljury.workflow.paths import optional_path
from celljury.workflow.reading import Reading
from celljury.workflow.references import area_scales, median_size

_FEW_IMAGES = 12
"""Up to this many annotated images, training starts from the library by default."""


@dataclass(frozen=True)
class TrainingOptions:
    recipe: Recipe
    seed: int = 0
    start: Model | None = None
    steps: int | None = None
    rater: str | None = None
    """Learn from this rater alone: an expert model."""
    members: int | None = None
    """Train only the first so many folds."""
    device: str = "auto"
    keep_all: bool = False
    """Keep the members that fail the gate too, to study them."""
    folds: int = 4
    balance: bool = False
    """Draw about equally often from each condition, however many images it has."""


def train(
    images: str | Path,
    raters: str | Path,
    out: str | Path,
    *,
    start: str | Path = "auto",
    seed: int = 0,
    min_area_px: float | None = None,
    ignore: str | Path | None = None,
    recipe: str = "default",
    samples: str | Path | None = None,
    channel: int | str | None = None,
    pixel_size_um: float | None = None,
    axes: str | None = None,
    kind: Kind = "cells",
    rater: str | None = None,
    members: int | None = None,
    steps: int | None = None,
    device: str = "auto",
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Card:
    """Train an ensemble on the raters' consensus, hold it to the expert gate, and store it in `out`.

    `start` is a model to fine-tune, "scratch", or "auto": a library model if there are few images.
    `samples` is a sheet whose animals are kept together in the folds. `rater` trains on one rater's outlines,
    and `members=1` a single model. The card's `verdict` says whether the ensemble is validated.
    `scheduler` is the address of a Dask cluster, whose workers train a member each.
    """
    images, raters, out, ignore = Path(images), Path(raters), Path(out), optional_path(ignore)
    for name, value, least in (
        ("seed", seed, 0),
        ("steps", steps, 1),
        ("members", members, 1),
        ("min area", min_area_px, 0),
    ):
        if value is not None and not value >= least:
            raise InputError(name, f"{value} is too small.", f"Give a number from {least}.")
    chosen = recipe_named(recipe)
    with claim(out, "train", [images, raters, ignore, None if start in START_KEYWORDS else locate(start)]):
        annotated = load_annotated(
            images,
            raters,
            reading=Reading(channel, pixel_size_um),
            axes=axes,
            ignore=ignore,
            min_area_px=min_area_px,
            kind=kind,
            samples=optional_path(samples),
            progress=progress,
        )
        options = TrainingOptions(
            chosen, seed, starting_model(start, chosen, annotated), steps, rater, members, device
        )
        with on_cluster(scheduler, records=out / RECORDS):
            scratch = out / RECORDS / "training"
            model = train_ensemble(annotated, options, out.resolve().name, scratch, progress)
        save_model(model, out)
        shutil.rmtree(scratch)
        return model.card


def starting_model(
    start: str | Path, recipe: Recipe, annotated: Sequence[Annotated], base: Path = Path()
) -> Model | None:
    if start not in START_KEYWORDS:
        return load_model(locate(start, base))
    hashes = {field.pixel_hash for field in annotated}
    if start == "auto" and len(hashes) <= _FEW_IMAGES and annotated[0].reference.kind == "cells":
        models = (load_model(SHIPPED / name) for name in STARTING_POINTS if (SHIPPED / name).is_dir())
        return next(
            (
                m
                for m in models
                if m.card.architecture == recipe.architecture and not m.card.seen_hashes & hashes
            ),
            None,
        )
    return None


def train_ensemble(
    annotated: Sequence[Annotated],
    options: TrainingOptions,
    name: str,
    scratch: Path,
    progress: Progress,
    about: About = About(),  # noqa: B008
) -> Model:
    """`scratch` keeps the members' states, from which an interrupted training goes on."""
    start = options.start
    recipe = options.recipe if start is None else options.recipe.fine_tuning(start.card.architecture)
    if recipe.published != options.recipe.published:
        raise InputError(
            start.card.name if start else name,
            "The starting model has another network than this recipe.",
            "Give the recipe that it was trained with.",
        )
    plan = plan_for(annotated, recipe.architecture, recipe.threshold)
    annotated_px = sum(field.pixels.size for field in annotated)
    steps = options.steps or recipe.steps_for(annotated_px, fine_tuning=start is not None)
    folds = _folds(annotated, options)
    fitted = fit_members(
        annotated,
        folds,
        plan,
        recipe,
        steps,
        seed=options.seed,
        rater=options.rater,
        device=options.device,
        scratch=scratch,
        progress=progress,
    )

    weights = [member.weights for member in fitted]
    # The machine that directs a cluster need not have its workers' device.
    whole = ensemble_on("cpu" if current_cluster() else options.device, recipe.architecture, plan, weights)
    scores, cell_evidence, cell_matched = _out_of_fold(annotated, folds, whole, recipe, progress)
    verdict = judge(scores, len(folds))
    kept = tuple(range(1, len(folds) + 1)) if options.keep_all else verdict.passed or verdict.dropped
    ensemble = replace(whole, runners=[whole.runners[n - 1] for n in kept])
    card = Card(
        name=name,
        about=about,
        architecture=recipe.architecture,
        plan=plan,
        training=Training(
            recipe=recipe.name,
            steps=steps,
            seed=options.seed,
            raters=(options.rater,)
            if options.rater
            else tuple(sorted({r for field in annotated for r in field.reference.field.raters})),
            started_from=start.card.name if start else None,
            images={field.reference.field.image: field.pixel_hash for field in annotated},
            inherited_hashes=tuple(sorted(start.card.seen_hashes)) if start else (),
            versions={package: version(package) for package in ("torch", "onnxruntime", "numpy")},
        ),
        members=tuple(
            Member(
                number=n,
                weights_hash=weights_hash(weights[n - 1]),
                held_out=tuple(annotated[i].name for i in folds[n - 1].held_out),
                curve=fitted[n - 1].curve,
            )
            for n in kept
        ),
        verdict=verdict,
        calibration=calibrate(cell_evidence, cell_matched),
        typical=typical_features(annotated, ensemble),
    )
    return Model(card, tuple(weights[n - 1] for n in kept))


def typical_features(annotated: Sequence[Annotated], ensemble: Ensemble) -> dict[str, tuple[float, float]]:
    def describe(field: Annotated) -> dict[str, float]:
        return quality.features(
            field.pixels,
            field.levels(ensemble.plan),
            field.find(ensemble),
            ensemble.plan,
            field.pixel_size_um,
        )

    return quality.typical(list(in_threads(describe, annotated)))


def plan_for(annotated: Sequence[Annotated], architecture: Architecture, threshold: float) -> Plan:
    sizes = [field.pixel_size_um for field in annotated]
    usual = median_size(sizes)
    scales = area_scales(sizes, usual)
    areas = np.concatenate(
        [field.reference.cells.sizes_px * scale for field, scale in zip(annotated, scales, strict=True)]
    )
    first = annotated[0].reference
    if not len(areas):
        raise InputError(
            first.field.image,
            "The raters agree on no cell, in this or any other image.",
            "Outline some images that have cells.",
        )
    intensities = [
        (float(np.median(field.pixels)), float(np.median(field.pixels.ravel()[field.reference.cells.index])))
        for field in annotated
        if len(field.reference.cells)
    ]
    smallest = min(
        field.reference.min_area_px * scale for field, scale in zip(annotated, scales, strict=True)
    )
    rescale = architecture.kind != "paper"
    return derive_plan(
        areas, smallest, usual, intensities, kind=first.kind, rescale=rescale, threshold=threshold
    )


def _folds(annotated: Sequence[Annotated], options: TrainingOptions) -> list[Fold]:
    """An image that the starting model has seen may teach every member, and can test none."""
    start, every = options.start, range(len(annotated))
    teaching = [
        i for i in every if options.rater is None or options.rater in annotated[i].reference.field.raters
    ]
    if not teaching:
        raise InputError(
            str(options.rater),
            "No image has outlines by a rater of this name.",
            "Give the name of one of the raters' folders.",
        )
    if options.balance:
        sizes = Counter(annotated[i].condition for i in teaching)
        teaching = [
            i for i in teaching for _ in range(round(max(sizes.values()) / sizes[annotated[i].condition]))
        ]
    unit = units([field.animal for field in annotated], [field.pixel_hash for field in annotated])
    seen = start.card.seen_hashes if start else frozenset()
    testing = [i for i in every if annotated[i].pixel_hash not in seen]
    if len({unit[i] for i in teaching}) < 2:
        testing = []
    fold = assign_folds(
        [unit[i] for i in testing],
        [annotated[i].condition for i in testing],
        [len(annotated[i].reference.cells) for i in testing],
        options.seed,
        options.folds,
    )
    folds = []
    for number in range(max(fold, default=0) + 1)[: options.members]:
        held_out = tuple(i for i, own in zip(testing, fold, strict=True) if own == number)
        apart = {unit[i] for i in held_out}
        weights = start.weights[number % len(start.weights)] if start else None
        folds.append(Fold(tuple(i for i in teaching if unit[i] not in apart), held_out, weights))
    return folds


def _out_of_fold(
    annotated: Sequence[Annotated],
    folds: Sequence[Fold],
    ensemble: Ensemble,
    recipe: Recipe,
    progress: Progress,
) -> tuple[list[ImageScore], np.ndarray, np.ndarray]:
    """Each member's scores on its held-out images; and for each cell found, its evidence and whether it is right."""
    members = [replace(ensemble, runners=[runner]) for runner in ensemble.runners]
    jobs = [(number, annotated[i]) for number, fold in enumerate(folds, 1) for i in fold.held_out]

    def test(job: tuple[int, Annotated]) -> tuple[ImageScore, np.ndarray, np.ndarray]:
        number, field = job
        reference, detection = scored_part(field.reference, recipe), field.find(members[number - 1])
        cells = detection.cells
        ignore = reference.field.ignore
        usable = (
            np.ones(len(cells), bool) if ignore is None else cells.means(ignore.ravel()[cells.index]) == 0
        )
        right = matched(reference.cells, cells)
        return reference.score(cells.labels(), number), detection.evidence[usable], right[usable]

    results = []
    for result in in_threads(test, jobs):
        results.append(result)
        progress("Validating", len(results), len(jobs))
    scores, evidence, right = (
        zip(*results, strict=True) if results else ((), [np.zeros((0, 3))], [np.zeros(0)])
    )
    return list(scores), np.concatenate(evidence), np.concatenate(right)
