"""One marker of a study, from its outlines to its cells. Each stage runs only if its inputs have changed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from celljury.consensus.reference import Reference
from celljury.core.errors import Problem
from celljury.core.files import remove
from celljury.core.progress import Progress, prefixed
from celljury.images import ImageRef
from celljury.models.card import About
from celljury.models.gate import judge
from celljury.models.library import START_KEYWORDS, locate
from celljury.models.recipes import recipe_named
from celljury.models.store import Model, load_model, save_model
from celljury.study.folder import Marker, Study
from celljury.study.history import record_ensemble
from celljury.study.ledger import RECORDS, Ledger, files_in
from celljury.workflow.annotated import with_pixels
from celljury.workflow.consensus import Agreement, write_consensus
from celljury.workflow.predict import Outputs, predict_images
from celljury.workflow.reading import reading_for
from celljury.workflow.references import load_references, outline_files
from celljury.workflow.train import TrainingOptions, starting_model, train_ensemble
from celljury.workflow.validate import validate_frozen


@dataclass(frozen=True, eq=False)
class MarkerResult:
    marker: Marker
    model: Model
    outputs: Outputs
    done: list[str]
    """The images that have cells."""
    unreadable: dict[str, Problem]
    agreement: Agreement | None = None
    annotated: Sequence[str] = ()


def run_marker(
    study: Study, marker: Marker, images: list[ImageRef], ledger: Ledger, device: str, progress: Progress
) -> MarkerResult:
    step = prefixed(marker.name, progress) if len(study.markers) > 1 else progress
    model, agreement, annotated = prepare_model(study, marker, ledger, device, step)
    outputs = Outputs(marker.results, study.settings.export)
    counted = count_marker(study, marker, model, images, outputs, ledger, device, step)
    return replace(counted, agreement=agreement, annotated=annotated)


def count_marker(
    study: Study,
    marker: Marker,
    model: Model,
    images: list[ImageRef],
    outputs: Outputs,
    ledger: Ledger,
    device: str,
    progress: Progress,
) -> MarkerResult:
    """The cells that `model` finds, and those of its members and of other thresholds."""
    reading = reading_for(study, marker)
    done, unreadable = predict_images(
        model, images, reading, outputs, ledger, variants=True, device=device, progress=progress
    )
    return MarkerResult(marker, model, outputs, done, unreadable)


def study_references(study: Study, marker: Marker, progress: Progress) -> list[Reference]:
    settings = marker.settings
    return load_references(
        marker.raters,
        study.images,
        ignore=marker.ignore,
        min_area_px=settings.min_area_px,
        majority=settings.consensus == "majority",
        kind=settings.kind,
        reading=reading_for(study, marker),
        progress=progress,
    )


def prepare_model(
    study: Study, marker: Marker, ledger: Ledger, device: str, progress: Progress
) -> tuple[Model, Agreement | None, list[str]]:
    """The consensus, and a model with its verdict on this study's images."""
    settings, reading = marker.settings, reading_for(study, marker)
    consensus_folder, model_folder = marker.results / "consensus", marker.results / "model"
    frozen = load_model(locate(settings.model, study.folder)) if settings.model else None
    if frozen and not marker.is_annotated:
        remove(consensus_folder)
        untested = Model(
            frozen.card.model_copy(update={"verdict": judge([], len(frozen.weights))}), frozen.weights
        )
        save_model(untested, model_folder)
        record_ensemble(study.results, marker.name, untested)
        return untested, None, []

    files, refs = (
        outline_files(marker.raters, study.images, marker.ignore),
        {ref.name: ref for ref in study.images},
    )
    references = cache(lambda: study_references(study, marker, progress))
    inputs = {
        "settings": settings.model_dump(include={"channel", "kind", "min_area_px", "consensus"})
        | {"axes": study.settings.axes},
        "images": {
            name: [*map(ledger.hash, refs[name].files), reading.of(name).pixel_size_um]
            for name in files.raters
        },
        "outlines": {
            name: {rater: ledger.hash(path) for rater, path in own.items()}
            for name, own in files.raters.items()
        },
        "ignore": {name: ledger.hash(path) for name, path in files.ignore.items() if name in files.raters},
    }
    if ledger.recall(f"{marker.name}-consensus", inputs) is None:
        write_consensus(references(), consensus_folder, study.images, reading, progress)
        ledger.record(f"{marker.name}-consensus", inputs, files_in(consensus_folder))

    table = study.samples
    samples = {name: (table.at[name, "animal"], table.at[name, "condition"]) for name in files.raters}
    named = frozen or (
        None if settings.start in START_KEYWORDS else load_model(locate(settings.start, study.folder))
    )
    inputs = inputs | {
        "training": settings.model_dump(include={"recipe", "steps"})
        | {"seed": study.settings.seed, "frozen": bool(frozen)},
        "start": named.fingerprint if named else settings.start,
        # Renaming an animal or a group changes no fold, so only who belongs with whom counts.
        "folds": [
            list(table.loc[list(samples), column].factorize()[0].tolist())
            for column in ("animal", "condition")
        ],
    }
    if ledger.recall(f"{marker.name}-model", inputs) is None:
        annotated = with_pixels(references(), study.images, reading, samples)
        scratch = marker.results / RECORDS / "training"
        if frozen:
            model = validate_frozen(frozen, annotated, progress, adapt=True)
        else:
            recipe = recipe_named(settings.recipe)
            start = named or starting_model(settings.start, recipe, annotated)
            options = TrainingOptions(recipe, study.settings.seed, start, settings.steps, device=device)
            model = train_ensemble(
                annotated, options, marker.name, scratch, progress, About(marker=marker.name)
            )
        save_model(model, model_folder)
        record_ensemble(study.results, marker.name, model)
        ledger.record(f"{marker.name}-model", inputs, files_in(model_folder))
        remove(scratch)
    return load_model(model_folder), Agreement.read(consensus_folder), list(files.raters)
