"""A reviewed study's results as they would be without the review, beside those with it."""

from __future__ import annotations

import pandas as pd

from celljury.core.csv import write_csv
from celljury.core.errors import Problem, collecting
from celljury.core.files import remove
from celljury.report.content import Conclusions, Review
from celljury.stats import analyse
from celljury.stats.design import ALPHA
from celljury.study.corrections import in_force, read_log
from celljury.study.folder import Study
from celljury.workflow.stats import compared_rows
from celljury.workflow.tables import StudyTables

UNCORRECTED = "uncorrected"
_ROW = ["image", "marker", "region"]
_ESTIMATES = ["fold_change", "ci_low", "ci_high", "p_adjusted"]


def write_uncorrected(
    study: Study, tables: StudyTables, conclusions: Conclusions | None, mark: str
) -> Review | None:
    """Write `results/uncorrected`. None if no decision of a reviewer is in force."""
    remove(study.results / UNCORRECTED)
    corrections = in_force(read_log(study.folder))
    if not corrections:
        return None
    written, comparisons = {"images": tables.uncorrected}, pd.DataFrame()
    if conclusions:
        analysis = conclusions.analysis
        with collecting(list[Problem]()):  # the images that a reviewer excluded may allow no analysis
            plain = written["comparisons"] = analyse(
                compared_rows(tables.uncorrected), analysis.design
            ).comparisons
            comparisons = analysis.comparisons.merge(
                plain, "outer", analysis.key, suffixes=("", "_uncorrected")
            )
            comparisons = comparisons.assign(
                changed=(comparisons["p_adjusted"] <= ALPHA)
                != (comparisons["p_adjusted_uncorrected"] <= ALPHA),
                **{
                    f"{name}{end}": comparisons.get(f"{name}{end}")
                    for name in _ESTIMATES
                    for end in ("", "_uncorrected")
                },
            )
    for name, table in written.items():
        write_csv(study.results / UNCORRECTED / f"{name}.csv", table.assign(warning=mark) if mark else table)
    log = pd.DataFrame(
        [c.model_dump() | {"added": len(c.added), "removed": len(c.removed)} for c in corrections]
    )
    images = set(tables.quality["image"])
    known = log["image"].isin(images) & (
        log["marker"].isin(tables.quality["marker"]) | (log["action"] == "exclude")
    )
    counts = tables.measures.merge(tables.uncorrected, on=_ROW, suffixes=("", "_uncorrected")).dropna(
        subset="count"
    )
    return Review(
        groups=_by_group(study.samples["condition"][lambda rows: rows.index.isin(images)], log[known]),
        comparisons=comparisons,
        counts=counts[counts["image"].isin(log["image"][log["action"] != "accept"])],
        log=log[known],
        unapplied=sorted(set(log["image"][~known] + " (" + log["marker"][~known] + ")")),
    )


def _by_group(conditions: pd.Series, log: pd.DataFrame) -> pd.DataFrame:
    """Corrections that gather in one group could pass for the effect."""
    rows = []
    for condition, images in conditions.groupby(conditions, sort=False):
        own = log[log["image"].isin(images.index)]
        rows.append(
            {"condition": condition, "images": len(images)}
            | {
                action: own["image"][own["action"] == action].nunique()
                for action in ("accept", "correct", "exclude")
            }
            | {"added": own["added"].sum(), "removed": own["removed"].sum()}
        )
    return pd.DataFrame(rows)
