"""The `reliability` step: would other raters, or other seeds, have led to the same conclusions?"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from celljury.core.csv import write_csv
from celljury.core.errors import InputError, refuse
from celljury.core.files import remove, write_text
from celljury.core.progress import Progress, prefixed, silent
from celljury.images import ImageRef, keeping_open
from celljury.models.folds import assign_folds, units
from celljury.models.recipes import recipe_named
from celljury.report.page import page
from celljury.report.reliability import reliability_figures, summary
from celljury.report.style import svg
from celljury.stats import analyse, reliability
from celljury.study.folder import Marker, Study, open_study
from celljury.study.history import record_ensemble
from celljury.study.layout import RELIABILITY, REPORT_FILE
from celljury.study.ledger import Ledger
from celljury.study.output import claim, keep_only
from celljury.workflow.annotated import Annotated, with_pixels
from celljury.workflow.check import Checkup, examine
from celljury.workflow.jobs import Outputs
from celljury.workflow.markers import count_marker, run_marker, study_references
from celljury.workflow.panel import CONSENSUS_ENSEMBLES, Panelist, similarity_tables
from celljury.workflow.reading import reading_for
from celljury.workflow.stats import compared_rows
from celljury.workflow.stored_training import train_once
from celljury.workflow.tables import measure_study, without_intensities
from celljury.workflow.train import TrainingOptions, starting_model

_MIN_UNITS = 4


@dataclass(frozen=True, eq=False)
class ReliabilityResult:
    """`tables` are those beside the report, by file stem. `summary` is what was found, in sentences."""

    report: Path
    tables: dict[str, pd.DataFrame]
    summary: list[str]


@keeping_open()
def study_reliability(
    folder: str | Path,
    *,
    marker: str | None = None,
    ensembles: int = 3,
    steps: int | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> ReliabilityResult:
    """Train expert models for each rater and several consensus ensembles, and carry each to the statistics.

    A quarter of the annotated images trains none of them, and serves to compare them with the raters. The
    results go to `results/reliability/<marker>`. Finished ensembles are not trained again.
    """
    if ensembles < 2 or (steps is not None and steps < 1):
        raise InputError(
            "reliability", "It takes at least two ensembles, and at least one step.", "Give larger numbers."
        )
    study = open_study(Path(folder))
    checkup = examine(study)
    excluded = study.samples["exclude"]
    refuse(
        [*checkup.problems, *(problem for name, problem in checkup.unreadable.items() if not excluded[name])]
    )
    chosen = _marker(study, marker)
    out = study.results / RELIABILITY / chosen.name
    with claim(study.results, "run") as ledger:
        (out / REPORT_FILE).unlink(missing_ok=True)
        samples = {name: (row["animal"], row["condition"]) for name, row in study.samples.iterrows()}
        annotated = with_pixels(
            study_references(study, chosen, progress), study.images, reading_for(study, chosen), samples
        )
        teaching, test = _set_aside(annotated, chosen, study.settings.seed)
        recipe = recipe_named(chosen.settings.recipe)
        start = starting_model(chosen.settings.start, recipe, annotated, study.folder)
        if start and any(field.pixel_hash in start.card.seen_hashes for field in test):
            raise InputError(
                start.card.name,
                "It was trained on this study's images, which then test nothing.",
                "Start from another model.",
            )
        options = TrainingOptions(
            recipe, study.settings.seed, start, steps or chosen.settings.steps, device=device, keep_all=True
        )
        raters = sorted({rater for field in teaching for rater in field.reference.field.raters})
        plans = {f"expert {rater}": replace(options, rater=rater) for rater in raters if len(raters) > 1}
        plans |= {f"consensus {n + 1}": replace(options, seed=options.seed + n) for n in range(ensembles)}
        panel = []
        for name, own in plans.items():
            panel.append(
                Panelist(name, train_once(teaching, own, out / "models" / name, ledger, progress), own.rater)
            )
            record_ensemble(study.results, chosen.name, panel[-1].model, purpose=f"reliability: {name}")
        keep_only(out / "models", [out / "models" / name for name in plans])

        tables = similarity_tables(panel, test, progress)
        outlined = {field.reference.field.image for field in annotated}
        images = [
            ref for ref in study.images if ref.name not in outlined and ref.name not in checkup.unreadable
        ]
        if study.design and images:
            tables |= _effects(study, chosen, panel, images, out, ledger, device, progress, checkup)
        return _write(study, chosen, tables, out, test=len(test), panel=panel)


def _marker(study: Study, name: str | None) -> Marker:
    candidates = [
        marker for marker in study.markers if marker.settings.kind == "cells" and marker.is_annotated
    ]
    matching = [marker for marker in candidates if name in (None, marker.name)]
    if not matching:
        known = (
            f"Choose one of: {', '.join(marker.name for marker in candidates)}."
            if candidates
            else "Add the raters' outlines."
        )
        raise InputError(
            study.folder, f"It has no outlined marker of cells{f' named {name}' if name else ''}.", known
        )
    return matching[0]


def _set_aside(
    annotated: Sequence[Annotated], marker: Marker, seed: int
) -> tuple[list[Annotated], list[Annotated]]:
    unit = units([field.animal for field in annotated], [field.pixel_hash for field in annotated])
    if len(set(unit)) < _MIN_UNITS:
        cause = f"The reliability study needs outlined images of {_MIN_UNITS} animals, and there are {len(set(unit))}."
        raise InputError(marker.raters, cause, "Have the raters outline more.")
    folds = assign_folds(
        unit,
        [field.condition for field in annotated],
        [len(field.reference.cells) for field in annotated],
        seed,
    )
    return [f for f, fold in zip(annotated, folds, strict=True) if fold], [
        f for f, fold in zip(annotated, folds, strict=True) if not fold
    ]


def _effects(
    study: Study,
    marker: Marker,
    panel: Sequence[Panelist],
    images: list[ImageRef],
    out: Path,
    ledger: Ledger,
    device: str,
    progress: Progress,
    checkup: Checkup,
) -> dict[str, pd.DataFrame]:
    """Every model's comparisons, and how they vary within each strategy."""
    assert study.design is not None
    counted, excluded = {ref.name for ref in images}, study.samples["exclude"]
    usable = [ref for ref in study.images if ref.name in counted or not excluded[ref.name]]
    areas = [
        run_marker(study, area, usable, ledger, device, progress)
        for area in study.markers
        if area.settings.kind == "area"
    ]
    alone, measured = replace(study, settings=study.settings.model_copy(update={"pairs": ()})), []
    for entry in panel:
        outputs, step = Outputs(out / "cells" / entry.name), prefixed(entry.name, progress)
        result = count_marker(study, marker, entry.model, images, outputs, ledger, device, step)
        refuse(problem for name, problem in result.unreadable.items() if not excluded[name])
        tables = measure_study(alone, [result, *areas], silent, edited=False)
        members = tables.variants[tables.variants["variant"].str.startswith("member")]
        measured.append(
            members.assign(annotator=f"{entry.name}, " + members["variant"], strategy=entry.strategy).drop(
                columns="variant"
            )
        )
        if entry.rater is None:
            measured.append(tables.measures.assign(annotator=entry.name, strategy=CONSENSUS_ENSEMBLES))
    keep_only(out / "cells", [out / "cells" / entry.name for entry in panel])
    table = compared_rows(pd.concat(measured, ignore_index=True)).drop(
        columns="manual_count", errors="ignore"
    )
    table = table[table["count"].notna()]
    table = table if checkup.intensities_comparable else without_intensities(table)
    effects = analyse(table, study.design, source="The images that nobody outlined").comparisons
    effects.insert(
        1, "strategy", effects["annotator"].map(dict(zip(table["annotator"], table["strategy"], strict=True)))
    )
    if effects["p"].isna().all():
        return {"measures": table, "effects": effects}
    found = reliability(effects)
    return {
        "measures": table,
        "effects": effects,
        "variation_per_effect": found.per_effect,
        "variation_per_model": found.per_model,
        "variation_tests": found.tests,
    }


def _write(
    study: Study,
    marker: Marker,
    tables: dict[str, pd.DataFrame],
    out: Path,
    *,
    test: int,
    panel: Sequence[Panelist],
) -> ReliabilityResult:
    tables = {name: table for name, table in tables.items() if not table.empty}
    for stale in out.glob("*.csv"):
        stale.unlink()
    remove(out / "figures")
    for name, table in tables.items():
        write_csv(out / f"{name}.csv", table)
    figures = {
        stem: (caption, svg(figure)) for stem, (caption, figure) in reliability_figures(tables).items()
    }
    for stem, (_, picture) in figures.items():
        write_text(out / "figures" / f"{stem}.svg", picture)
    sentences = summary(tables)
    training = panel[0].model.card.training
    content = {
        "title": study.title,
        "marker": marker.name,
        "summary": sentences,
        "figures": figures,
        "tables": tables,
    }
    write_text(
        out / REPORT_FILE, page("reliability.html", test=test, training=training, panel=panel, **content)
    )
    return ReliabilityResult(out / REPORT_FILE, tables, sentences)
