"""A study's measurements: per cell, and per image, marker and region."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from celljury.annotations import read_area, read_outlines, read_regions
from celljury.core.parallel import in_threads
from celljury.core.pixels import PixelSet, Region
from celljury.core.progress import Progress
from celljury.images import ImageRef
from celljury.measure.cells import Table
from celljury.measure.pairs import pair_rows
from celljury.measure.regions import WHOLE_IMAGE, Row, extent, region_names, region_rows, whole_image
from celljury.study.corrections import by_image, exclusions, in_force, read_log
from celljury.study.folder import Study
from celljury.study.settings import PairSettings
from celljury.workflow.corrected import corrected, edits_of
from celljury.workflow.counted import FOUND, Counted, load_counted
from celljury.workflow.markers import MarkerResult
from celljury.workflow.predict import image_facts
from celljury.workflow.reading import reading_for
from celljury.workflow.rows import concatenated, repeated


@dataclass(frozen=True, eq=False)
class StudyTables:
    measures: pd.DataFrame
    """A row per image, marker (or pair of markers) and region, with the sheet's columns and `trained_on`."""
    variants: pd.DataFrame
    """The same for each member alone and for other thresholds, told apart by `variant`."""
    quality: pd.DataFrame
    """A row per image and marker."""
    cells: pd.DataFrame
    uncorrected: pd.DataFrame
    """`measures` without the reviewers' corrections and exclusions."""


@dataclass(frozen=True, eq=False)
class _Regions:
    """The regions of an image, and the area that is ignored for each marker that has one."""

    whole: list[Region]
    ignored: dict[str, PixelSet]

    def of(self, *markers: str) -> list[Region]:
        """Where all of these markers can be counted."""
        if not (areas := [self.ignored[name] for name in markers if name in self.ignored]):
            return self.whole
        unusable = PixelSet.union(areas)
        return [Region(region.name, region.pixels.without(unusable)) for region in self.whole]


def pairs_of(study: Study, results: Sequence[MarkerResult]) -> Sequence[PairSettings]:
    if study.settings.pairs is not None:
        return study.settings.pairs
    plans = {result.marker.name: result.model.card.plan for result in results}
    by_size = sorted(
        (name for name, plan in plans.items() if plan.kind == "cells"),
        key=lambda name: plans[name].cell_diameter_px,
    )
    return [PairSettings(inner=inner, outer=outer) for inner, outer in combinations(by_size, 2)]


def measure_study(
    study: Study, results: Sequence[MarkerResult], progress: Progress, *, edited: bool = True
) -> StudyTables:
    """Over the images that have cells for every marker. Reviewers' exclusions apply; if `edited`, their edits too."""
    complete = set.intersection(*(set(result.done) for result in results))
    images, samples = [ref for ref in study.images if ref.name in complete], study.samples
    annotated = {name for result in results for name in result.annotated}
    compared = [
        ref.name for ref in images if ref.name not in annotated and not samples.at[ref.name, "exclude"]
    ]
    # Images without regions can only be compared with the whole of the others.
    with_whole = bool(study.regions) and any(name not in study.regions for name in compared)
    pairs, corrections = pairs_of(study, results), in_force(read_log(study.folder))
    decided = by_image(corrections if edited else [])

    def one(ref: ImageRef) -> tuple[list[Row], list[Row], list[Table], list[Row]]:
        counted = {result.marker.name: load_counted(result.outputs.record(ref.name)) for result in results}
        facts = [
            {"image": ref.name, "marker": r.marker.name} | image_facts(counted[r.marker.name], r.model.card)
            for r in results
        ]
        regions = _regions(study, ref, results, counted, with_whole)
        markers = {
            r.marker.name: counted[r.marker.name] for r in results if r.model.card.plan.kind == "cells"
        }

        def rows_of(own: dict[str, Counted]) -> list[Row]:
            return [{"image": ref.name} | row for row in _rows(study, ref, own, pairs, regions, samples)]

        plain, reviewed = rows_of(markers), {}
        for marker in study.markers:
            if marker.name in markers and (edits := edits_of(decided[ref.name], ref.name, marker.name)):
                with reading_for(study, marker).open(ref) as channel:
                    reviewed[marker.name] = corrected(markers[marker.name], edits, channel)
        markers |= reviewed
        cells = [
            {
                "image": repeated(ref.name, len(own.found.cells)),
                "marker": repeated(name, len(own.found.cells)),
            }
            | own.found.table
            | {"region": region_names(own.found, regions.of(name))}
            for name, own in markers.items()
        ]
        return rows_of(markers) if reviewed else plain, facts, cells, plain

    rows, facts, cells, plain = list[Row](), list[Row](), list[Table](), list[Row]()
    for done, found in enumerate(in_threads(one, images), 1):
        rows += found[0]
        facts += found[1]
        cells += found[2]
        plain += [row for row in found[3] if row["variant"] == FOUND]
        progress("Measuring", done, len(images))
    quality = pd.DataFrame(facts)
    sheet = samples.drop(
        columns=[c for c in samples if c.startswith("manual_count") or c == "pixel_size_um"]
    ).rename_axis("image")
    sheet["trained_on"] = quality.groupby("image")["trained_on"].any().reindex(sheet.index, fill_value=False)
    uncorrected = _with_sheet(plain, sheet).drop(columns="variant")
    for name, reason in exclusions(corrections).items():
        if name in sheet.index and not sheet.at[name, "exclude"]:
            sheet.at[name, "exclude"] = f"{reason} (review)"
    table = _with_sheet(rows, sheet)
    found_rows = table["variant"] == FOUND
    return StudyTables(
        table[found_rows].drop(columns="variant"),
        table[~found_rows],
        quality,
        pd.DataFrame(concatenated(cells)),
        uncorrected,
    )


def without_intensities(measures: pd.DataFrame) -> pd.DataFrame:
    """The columns stay, empty, so that one which the settings name is passed over and not missing."""
    return measures.assign(**{column: np.nan for column in measures if column.endswith("mean_intensity")})


def _with_sheet(rows: list[Row], sheet: pd.DataFrame) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    return sheet.drop(columns=table.columns, errors="ignore").reset_index().merge(table, "right", "image")


def _regions(
    study: Study,
    ref: ImageRef,
    results: Sequence[MarkerResult],
    counted: dict[str, Counted],
    with_whole: bool,
) -> _Regions:
    rows, columns = next(iter(counted.values())).found.cells.shape[-2:]
    regions = (
        read_regions(study.regions[ref.name], (rows, columns), ref.path) if ref.name in study.regions else []
    )
    for result in results:
        if result.model.card.plan.kind == "area":
            regions.append(Region(result.marker.name, counted[result.marker.name].found.cells.covered()))
    if with_whole or not regions:
        regions.append(whole_image((rows, columns)))
    files = {marker.name: marker.ignored[ref.name] for marker in study.markers if ref.name in marker.ignored}
    areas = {path: read_area(path, (rows, columns), ref.path) for path in set(files.values())}
    return _Regions(regions, {name: areas[path] for name, path in files.items()})


def _rows(
    study: Study,
    ref: ImageRef,
    markers: dict[str, Counted],
    pairs: Sequence[PairSettings],
    usable: _Regions,
    samples: pd.DataFrame,
) -> Iterator[Row]:
    for name, counted in markers.items():
        regions = usable.of(name)
        manual = _manual_counts(study, ref, name, counted, regions, samples, sole=len(markers) == 1)
        for variant, measured in counted.variants.items():
            for row in region_rows(measured, regions, counted.geometry):
                yield (
                    {"variant": variant, "marker": name}
                    | row
                    | (manual.pop(str(row["region"]), {}) if variant == FOUND else {})
                )
        for row in manual.values():
            yield (
                {"variant": FOUND, "marker": name}
                | extent(whole_image(counted.found.cells.shape), counted.geometry)
                | row
            )
    for chosen in pairs:
        inner, outer = markers[chosen.inner], markers[chosen.outer]
        regions = usable.of(chosen.inner, chosen.outer)
        for variant in (name for name in outer.variants if name in inner.variants):
            rows = pair_rows(
                inner.variants[variant],
                outer.variants[variant],
                regions,
                outer.geometry,
                chosen.share,
                chance=variant == FOUND,
            )
            yield from (
                {"variant": variant, "marker": f"{chosen.inner} in {chosen.outer}"} | row for row in rows
            )


def _manual_counts(
    study: Study,
    ref: ImageRef,
    marker: str,
    counted: Counted,
    regions: list[Region],
    samples: pd.DataFrame,
    *,
    sole: bool,
) -> dict[str, Row]:
    """By region. Clicked points count where they lie. A number in the sheet is for the image's one region,
    or else for the whole image."""
    if path := next(m.manual_counts.get(ref.name) for m in study.markers if m.name == marker):
        points = read_outlines(path, counted.found.cells.shape[-2:], ref.path).points  # type: ignore[arg-type]
        rows, columns = np.array([(point.row, point.column) for point in points], np.int64).reshape(-1, 2).T
        return {
            region.name: {"manual_count": int(region.pixels.contains(rows, columns).sum())}
            for region in regions
        }
    wanted = [f"manual_count_{marker}".casefold(), *(["manual_count"] if sole else [])]
    for column in samples:
        if column.casefold() in wanted and pd.notna(count := samples.at[ref.name, column]):
            return {regions[0].name if len(regions) == 1 else WHOLE_IMAGE: {"manual_count": count}}
    return {}
