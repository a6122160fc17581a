"""A study's statistics and the checks on them, or the reason why they are withheld."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import pandas as pd

from celljury.core.errors import InputError, Problem
from celljury.report.content import Conclusions
from celljury.report.findings import findings, methods_text
from celljury.stats import analyse, count_error_by_group, robustness, variance_components
from celljury.stats.names import listed
from celljury.study.folder import Study
from celljury.workflow.markers import MarkerResult
from celljury.workflow.stats import compared_rows, write_analysis
from celljury.workflow.tables import StudyTables

STATISTICS = "statistics"


def reasons_to_withhold(
    results: Sequence[MarkerResult], unreadable: Mapping[str, Problem], *, unvalidated: bool
) -> list[str]:
    reasons = [
        f"{result.marker.name} has no model that is validated on this study's images. "
        f"{result.model.card.verdict.advice}"
        for result in results
        if not result.model.card.verdict.validated and not unvalidated
    ]
    if unreadable:
        reasons.append(
            f"Not every image could be read: {listed(unreadable)}. Mend each, or give a reason for leaving it out "
            "in the sample sheet's column 'exclude'."
        )
    return reasons


def conclude(
    study: Study, results: Sequence[MarkerResult], tables: StudyTables, mark: str
) -> Conclusions | str:
    """The conclusions, written to `results/statistics`; or why the images that remain allow none."""
    design = study.design
    assert design is not None
    try:
        table, variants = compared_rows(tables.measures), compared_rows(tables.variants)
        analysis = analyse(table, design, source="The images that did not train the model")
    except InputError as error:
        return str(error)
    more = {
        "robustness": robustness(table, variants, design, analysis),
        "count_error": _count_errors(study, results),
    }
    if design.method == "default" and not design.independent_images:
        more["variance"] = variance_components(table, design, variants)
    figures = write_analysis(analysis, study.results / STATISTICS, more, mark=mark)
    return Conclusions(
        analysis, findings(analysis, more["robustness"]), more, figures, methods_text(analysis)
    )


def _count_errors(study: Study, results: Sequence[MarkerResult]) -> pd.DataFrame:
    samples, tables = study.samples, []
    for result in results:
        scores = result.model.card.verdict.image_scores
        if scores and result.model.card.plan.kind == "cells":
            images = [
                score.image if score.image in samples.index else score.image.rpartition(" (part ")[0]
                for score in scores
            ]
            counts = samples.loc[images].assign(
                count=[s.count for s in scores], reference_count=[s.reference_count for s in scores]
            )
            errors = count_error_by_group(counts, study.settings.control)
            errors.insert(0, "marker", result.marker.name)
            tables += [] if errors.empty else [errors]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
