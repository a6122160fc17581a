"""The `stats` step: from a table of images to comparisons, source data and figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from celljury.core.csv import write_csv
from celljury.core.errors import InputError
from celljury.core.files import atomic, write_text
from celljury.report.findings import findings, methods_text, variance_sentences
from celljury.report.groups import figures
from celljury.report.strategies import variation_figure
from celljury.report.style import svg
from celljury.stats import (
    Analysis,
    Design,
    Reliability,
    analyse,
    crossed_factors,
    reliability,
    variance_components,
)
from celljury.stats.design import Family, Method, Pairs
from celljury.stats.names import flags, labels, listed
from celljury.study.output import claim
from celljury.study.tables import column_key, read_table, standard_columns, write_xlsx

NOT_VALIDATED = "MODEL NOT VALIDATED"

_MAX_FINDINGS = 200
_OPTIONAL_TABLES = (
    "animals",
    "omnibus",
    "mixed_anova",
    "variance",
    "robustness",
    "variation_per_effect",
    "variation_per_model",
    "variation_tests",
)


def compare_groups(
    table: str | Path,
    out: str | Path,
    *,
    control: str | None = None,
    method: Method = "default",
    measures: Sequence[str] = (),
    factors: Sequence[str] | None = None,
    group_by: str | None = None,
    paired: bool = False,
    independent_images: bool = False,
    pairs: Pairs = "all",
    family: Family = "all",
    order: Sequence[str] = (),
    follow_up_fold_change: float = 1.5,
) -> Analysis:
    """Compare the groups in a CSV, TSV or XLSX table, and write the results to the folder `out`.

    `group_by` names the column that holds the groups, if that is not `condition`. With `factors=None`, the
    default method takes the columns that are fully crossed with the groups. `Design` explains the rest.
    Rows that the column `trained_on` marks are left out.
    """
    table, out = Path(table), Path(out)
    rows = read_table(table)
    if group_by is not None:
        column = _column(rows, group_by)
        if column not in rows:
            cause = f"There is no column '{group_by}' to group by."
            raise InputError(table, cause, f"The columns are {listed(rows.columns, 20)}.")
        others = [name for name in rows.columns if column_key(name) == "condition" or name == column]
        rows = rows.drop(columns=others).assign(condition=rows[column])
    rows = standard_columns(rows, table)
    notes, mark = [], _mark(rows, table)
    if "trained_on" in rows:
        trained = flags(rows["trained_on"], str(table))
        if trained.any():
            names = rows["image"][trained] if "image" in rows else rows.index[trained]
            notes.append(f"Left out, because they trained the model: image {listed(names)}.")
        rows = compared_rows(rows.assign(trained_on=trained), table)
    measures = tuple(_column(rows, name) for name in measures)
    if factors is None:
        described = rows.drop(columns=list(measures), errors="ignore")
        factors = crossed_factors(described) if method == "default" else ()
    design = Design(
        control=control,
        method=method,
        factors=tuple(_column(rows, name) for name in factors),
        paired=paired,
        independent_images=independent_images,
        measures=measures,
        pairs=pairs,
        family=family,
        order=tuple(order),
        follow_up_fold_change=follow_up_fold_change,
    )
    analysis = analyse(rows, design, source=str(table))
    analysis = replace(analysis, notes=(*([f"{mark}."] if mark else []), *notes, *analysis.notes))
    more = {}
    if method == "default" and not independent_images:
        more["variance"] = variance_components(rows, design)
    with claim(out, "stats", [table]):
        write_analysis(analysis, out, more, _compare_strategies(rows, analysis), mark=mark)
    return analysis


def compared_rows(table: pd.DataFrame, source: str | Path = "This study") -> pd.DataFrame:
    """Training images stay out: a model is more accurate on them than on the rest."""
    if len(table) and table["trained_on"].all():
        raise InputError(
            source,
            "Every image trained the model, and training images stay out of the statistics.",
            "Add images that nobody has outlined.",
        )
    return table[~table["trained_on"]].drop(columns="trained_on").reset_index(drop=True)


def _mark(rows: pd.DataFrame, table: Path) -> str:
    """The warning that the table's counts came with, from `run` or from `predict`."""
    failed = "model_validated" in rows and not flags(rows["model_validated"], str(table), empty=True).all()
    return NOT_VALIDATED if failed or ("warning" in rows and (rows["warning"] == NOT_VALIDATED).any()) else ""


def write_analysis(
    analysis: Analysis,
    out: Path,
    more: Mapping[str, pd.DataFrame] | None = None,
    strategies: Reliability | None = None,
    *,
    mark: str = "",
) -> dict[str, tuple[str, str]]:
    """Write the tables as CSV and as `source-data.xlsx`, `summary.txt`, and the folder `figures`.

    `more` adds tables by their file stem; "robustness" and "variance" also enter the summary. What an
    earlier analysis left in `out` is replaced. Returns the caption and SVG of each figure, by file stem.
    `mark` is a warning that every table and figure then carries.
    """
    tables = {
        "comparisons": analysis.comparisons,
        "animals": analysis.animals,
        "image_values": analysis.images,
        "omnibus": analysis.omnibus,
        "mixed_anova": analysis.mixed_anova,
        **(more or {}),
    }
    pictures = figures(analysis)
    if strategies is not None:
        tables["variation_per_effect"] = strategies.per_effect
        tables["variation_per_model"] = strategies.per_model
        tables["variation_tests"] = strategies.tests
        pictures["variation"] = variation_figure(strategies)
    tables = {
        name: table.assign(warning=mark) if mark else table
        for name, table in tables.items()
        if not table.empty
    }
    for name in set(_OPTIONAL_TABLES) - set(tables):
        (out / f"{name}.csv").unlink(missing_ok=True)
    for name, table in tables.items():
        write_csv(out / f"{name}.csv", table)
    write_xlsx(out / "source-data.xlsx", tables)
    drawn = {stem: (caption, svg(figure, mark)) for stem, (caption, figure) in pictures.items()}
    with atomic(out / "figures") as folder:
        folder.mkdir()
        for stem, (_, picture) in drawn.items():
            (folder / f"{stem}.svg").write_bytes(picture.encode())
    found = findings(analysis, tables.get("robustness"))
    sections = {
        "Warning": [mark] if mark else [],
        "Findings": [f"{finding.text} {finding.detail}".strip() for finding in found[:_MAX_FINDINGS]]
        + ([f"comparisons.csv has all {len(found)} comparisons."] if len(found) > _MAX_FINDINGS else []),
        "Notes": list(analysis.notes),
        "Scatter": variance_sentences(tables["variance"]) if "variance" in tables else [],
        "Methods": [methods_text(analysis)],
        "Figures": [f"{stem}.svg: {caption}" for stem, (caption, _) in drawn.items()],
    }
    paragraphs = [text for title, texts in sections.items() if texts for text in (title.upper(), *texts)]
    write_text(out / "summary.txt", "\n\n".join(paragraphs) + "\n")
    return drawn


def _column(table: pd.DataFrame, name: str) -> str:
    """The heading that `name` stands for, whatever its case and spacing; `name` itself if there is none."""
    alike = (heading for heading in table.columns if column_key(heading) == column_key(name))
    return name if name in table else next(alike, name)


def _compare_strategies(rows: pd.DataFrame, analysis: Analysis) -> Reliability | None:
    if not {"annotator", "strategy"} <= set(rows.columns) or analysis.comparisons["p"].isna().all():
        return None
    strategy = dict(zip(labels(rows["annotator"], fold_case=False), labels(rows["strategy"]), strict=True))
    return reliability(analysis.comparisons.assign(strategy=analysis.comparisons["annotator"].map(strategy)))
