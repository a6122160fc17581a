"""Gathering what a study's report shows, and writing it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from celljury.core.errors import Problem
from celljury.core.files import write_text
from celljury.report.content import Conclusions, MarkerSection, Report
from celljury.report.marker_figures import marker_figures
from celljury.report.page import render
from celljury.report.style import svg
from celljury.stats.screening import flags_by_group, images_to_annotate
from celljury.study.folder import Study
from celljury.study.history import read_history
from celljury.study.layout import REPORT_FILE
from celljury.workflow.gallery import galleries
from celljury.workflow.markers import MarkerResult
from celljury.workflow.tables import StudyTables, pairs_of
from celljury.workflow.uncorrected import write_uncorrected


def write_report(
    study: Study,
    results: Sequence[MarkerResult],
    tables: StudyTables,
    conclusions: Conclusions | None,
    *,
    withheld: list[str],
    problems: list[Problem],
    notes: list[str],
    mark: str,
) -> Path:
    report = Report(
        title=study.title,
        mark=mark,
        conclusions=conclusions,
        withheld=withheld,
        problems=[str(problem).replace(f"{study.folder}{os.sep}", "") for problem in problems],
        notes=notes,
        markers=[_section(study, result, tables, mark, counts=conclusions is None) for result in results],
        pairs=[(pair.inner, pair.outer, pair.share) for pair in pairs_of(study, results)],
        stack=study.settings.stack,
        measures=tables.measures,
        history=[entry.model_dump() for entry in read_history(study.results)],
        review=write_uncorrected(study, tables, conclusions, mark),
    )
    write_text(study.results / REPORT_FILE, render(report))
    return study.results / REPORT_FILE


def _section(
    study: Study, result: MarkerResult, tables: StudyTables, mark: str, *, counts: bool
) -> MarkerSection:
    name, card = result.marker.name, result.model.card
    images = tables.quality[tables.quality["marker"] == name].join(
        study.samples[["animal", "condition", "exclude"]], on="image"
    )
    agreement = (
        {key: getattr(result.agreement, key) for key in result.agreement.__dataclass_fields__}
        if result.agreement
        else {}
    )
    measures = tables.measures[tables.measures["marker"] == name] if counts else pd.DataFrame()
    figures = {}
    for stem, (caption, figure) in marker_figures(
        card, agreement, measures, frozen=bool(result.marker.settings.model)
    ).items():
        figures[stem] = caption, svg(figure, mark)
        write_text(study.results / "figures" / f"{name}-{stem}.svg", figures[stem][1])
    return MarkerSection(
        name=name,
        card=card,
        frozen=bool(result.marker.settings.model),
        majority=result.marker.settings.consensus == "majority",
        partly_ignored=len(result.marker.ignored),
        agreement=agreement,
        figures=figures,
        images=images,
        flags_by_group=flags_by_group(images),
        to_annotate=images_to_annotate(images[~images["image"].isin(result.annotated)]),
        galleries=galleries(study, result, images, tables.cells[tables.cells["marker"] == name]),
    )
