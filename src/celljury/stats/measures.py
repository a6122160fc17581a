"""The quantities that are compared. Each is a ratio, so that images pool by summing both of its parts."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from celljury.core.errors import InputError
from celljury.stats.names import labels, listed

_COUNTS = {
    "count": "cell density",
    "manual_count": "manually counted cell density",
    "positive_count": "density of positive cells",
}
_MEANS = {
    "mean_intensity": ("mean cell intensity", "count"),
    "positive_fraction": ("fraction of positive cells", "outer_count"),
    "positive_mean_intensity": ("intensity of positive cells", "positive_count"),
    "negative_mean_intensity": ("intensity of negative cells", "negative_count"),
    "intensity_ratio": ("intensity of positive over negative cells", "positive_count"),
    "inner_mean_intensity": ("inner marker's intensity in positive cells", "positive_count"),
}
_SIZES = {
    "region_volume_mm3": ("volume", "per mm³"),
    "region_area_mm2": ("area", "per mm²"),
    "region_area_px": ("area", "per pixel"),
}
_UNTESTED = {"chance_fraction", "outer_count", "negative_count", "pixel_size_um"}
MEASURED_COLUMNS = frozenset({*_COUNTS, *_MEANS, *_SIZES, *_UNTESTED})
_NO_VALUE = {"", "na", "n/a", "nan", "#n/a", "none", "null", "-"}


@dataclass(frozen=True)
class Measure:
    """A row's value is `amount / size`; NaN in `amount` means that the row does not have this measure."""

    name: str
    unit: str
    amount: np.ndarray
    size: np.ndarray
    counted: bool
    """Whether `amount` is a number of cells, and so has at least Poisson noise."""


def is_measured(column: str) -> bool:
    return column in MEASURED_COLUMNS or column.startswith(("manual_count", "count_per_"))


def is_known(measure: str) -> bool:
    """Whether this is one of celljury's measures, as opposed to a column of the user's own."""
    return measure in _MEANS or _count_column(measure) in _COUNTS


def is_manual(measure: str) -> bool:
    return _count_column(measure) == "manual_count"


def describe(measure: str) -> str:
    """A measure's name in words."""
    if measure in _MEANS:
        return _MEANS[measure][0]
    return _COUNTS.get(_count_column(measure), measure.replace("_", " "))


def read_measures(
    table: pd.DataFrame, wanted: tuple[str, ...], kept: np.ndarray, source: str
) -> tuple[list[Measure], list[str]]:
    """The measures named, or else all known ones, and notes on them. Only `kept` rows must be complete."""
    columns = list(dict.fromkeys(name if name in table else _count_column(name) for name in wanted))
    columns = columns or [column for column in (*_COUNTS, *_MEANS) if column in table]
    missing = [column for column in columns if column not in table]
    if missing or not columns:
        raise InputError(
            source,
            f"There is no column {listed(missing or ['count'])} to compare.",
            f"Name one of the numeric columns as the measure. The columns are {listed(table.columns, 20)}.",
        )
    notes: list[str] = []
    measures = [
        _density(table, column, kept, source, notes) if column in _COUNTS else _mean(table, column, source)
        for column in columns
    ]
    measures = [measure for measure in measures if np.isfinite(measure.amount[kept]).any()]
    if not measures:
        raise InputError(source, f"There are no values in {listed(columns)}.", "Fill in the measurements.")
    return measures, list(dict.fromkeys(notes))


def numbers(table: pd.DataFrame, column: str, source: str) -> np.ndarray:
    """A column as floats, NaN where it is empty."""
    values = pd.to_numeric(table[column], errors="coerce").to_numpy(float, na_value=np.nan)
    unread = np.flatnonzero(~np.isfinite(values))
    texts = labels(table[column].iloc[unread], fold_case=False)
    wrong = [index for index, text in enumerate(texts) if text.casefold() not in _NO_VALUE]
    if not wrong and not pd.api.types.is_numeric_dtype(table[column]):
        _refuse_ambiguous(table, column, source)
    if wrong:
        raise InputError(
            source,
            f"'{column}' holds {listed(texts[wrong], 3)} ({_where(table, unread[wrong])}), "
            "which cannot be read as a number with certainty.",
            "Write plain numbers, without units or thousands separators, or leave the cell empty.",
        )
    return values


def _refuse_ambiguous(table: pd.DataFrame, column: str, source: str) -> None:
    dotted = [value.strip() for value in table[column].unique() if isinstance(value, str) and "." in value]
    if dotted and all(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text) for text in dotted):
        cause = f"'{column}' holds {listed(dotted, 3)}, where the point may mark decimals or thousands."
        raise InputError(source, cause, f"Write {dotted[0]}0 or {dotted[0].replace('.', '')}.")


def _count_column(measure: str) -> str:
    column = measure.removesuffix("_per_area").removesuffix("_per_volume")
    return column if column in _COUNTS else measure


def _where(table: pd.DataFrame, rows: np.ndarray) -> str:
    if "image" in table:
        return f"image {listed(table['image'].iloc[rows], 3)}"
    return f"data row {listed(rows + 1, 3)}"


def _density(table: pd.DataFrame, column: str, kept: np.ndarray, source: str, notes: list[str]) -> Measure:
    count = numbers(table, column, source)
    if (count < 0).any():
        cause = f"'{column}' is negative for {_where(table, np.flatnonzero(count < 0))}."
        raise InputError(source, cause, "Correct it, or leave it empty if nothing was measured.")
    needed = kept & np.isfinite(count)
    sizes = {name: numbers(table, name, source) for name in _SIZES if name in table}
    if not sizes:
        cause = "There is no column 'region_area_px' or 'region_area_mm2', so counts cannot be compared."
        raise InputError(source, cause, "Add the area in which each count was made.")
    name = min(sizes, key=lambda name: np.isnan(sizes[name][needed]).sum())
    size = sizes[name]
    wrong = needed & ~((size > 0) | ((size == 0) & (count == 0)))
    if wrong.any():
        cause = f"'{name}' is empty, zero or negative for {_where(table, np.flatnonzero(wrong))}."
        raise InputError(source, cause, "Give the size of the region in which the cells were counted.")
    if name == "region_area_px" and "region_area_mm2" in sizes:
        notes += _unknown_scale(table, sizes["region_area_mm2"], size, needed & (size > 0), source)
    kind, unit = _SIZES[name]
    return Measure(f"{column}_per_{kind}", unit, np.where(size > 0, count, np.nan), size, counted=True)


def _unknown_scale(
    table: pd.DataFrame, area_mm2: np.ndarray, area_px: np.ndarray, needed: np.ndarray, source: str
) -> list[str]:
    known = needed & np.isfinite(area_mm2)
    if not known.any():
        return []
    where = _where(table, np.flatnonzero(needed & ~known))
    scale = area_mm2[known] / area_px[known]
    if scale.max() > 1.02 * scale.min():
        cause = f"The pixel size differs between images and is unknown for {where}."
        raise InputError(source, cause, "Give the missing pixel sizes, so that densities can be compared.")
    return [f"The pixel size is unknown for {where}. Densities are per pixel, which assumes one pixel size."]


def _mean(table: pd.DataFrame, column: str, source: str) -> Measure:
    """Images weigh by their number of cells where the table gives it, and equally otherwise."""
    value = numbers(table, column, source)
    weight_column = _MEANS[column][1] if column in _MEANS else None
    if weight_column not in table:
        return Measure(column, "", value, np.ones(len(table)), counted=False)
    cells = numbers(table, str(weight_column), source)
    value = np.where(cells == 0, np.nan, value)
    weight = np.where(cells > 0, cells, 1.0)
    counted = column == "positive_fraction" and bool((cells > 0)[np.isfinite(value)].all())
    return Measure(column, "", value * weight, weight, counted)
