"""The commands that do one step each, on plain folders."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import celljury
from celljury.cli import options
from celljury.cli.show import DONE, UNSOUND, complain, plural, progress_display, say, table

if TYPE_CHECKING:
    from celljury.models.gate import Verdict

_FINDINGS_SHOWN = 12


def consensus(
    raters: options.Raters,
    /,
    *,
    out: options.Out,
    images: Path | None = None,
    ignore: options.Ignore = None,
    majority: bool = False,
    min_area: options.MinArea = None,
    channel: options.Channel = None,
) -> int:
    """Combine the raters' outlines, and measure their agreement.

    Args:
        images: The images. Needed for ROIs and GeoJSON; adds the contrast of each object.
        majority: Take the vote of more than half of the raters, instead of STAPLE.
    """
    with progress_display() as progress:
        agreement = celljury.build_consensus(
            raters,
            out,
            images=images,
            ignore=ignore,
            majority=majority,
            min_area_px=min_area,
            channel=channel,
            progress=progress,
        )
    table(
        agreement.raters[
            ["rater", "images", "cells", "f1", "f1_vs_others", "count_error", "sensitivity", "specificity"]
        ].to_dict("records")
    )
    fields = agreement.images
    say(
        f"{plural(fields['count'].sum(), 'cell')} of at least {fields['min_area_px'].median():.0f} "
        f"px in {plural(len(fields), 'image')}: {out / 'labels'}"
    )
    return DONE


def compare(
    reference: Path,
    other: Path,
    /,
    *,
    out: Annotated[Path | None, Parameter(name=["--out", "-o"])] = None,
    iou: float = 0.5,
    min_area: float = 0,
    ignore: options.Ignore = None,
) -> int:
    """Score one set of outlines against another.

    Args:
        reference: A file or folder of masks, labels, ROIs, GeoJSON or points.
        other: What to score against it.
        out: A folder for the tables.
        iou: Two cells match if their intersection over union is above this.
        min_area: Leave out objects of fewer pixels, on both sides.
    """
    with progress_display() as progress:
        result = celljury.compare(
            reference, other, out, iou=iou, min_area_px=min_area, ignore=ignore, progress=progress
        )
    complain(
        f"{path}: The other side has no file of this name, so it is not scored." for path in result.unpaired
    )
    table(result.images.to_dict("records"))
    say(f"Means over {plural(len(result.images), 'image')}:")
    table([result.means])
    return DONE


def train(
    images: options.Images,
    raters: options.Raters,
    /,
    *,
    out: options.Out,
    start: Annotated[str, Parameter(name="--from")] = "auto",
    seed: int = 0,
    min_area: options.MinArea = None,
    ignore: options.Ignore = None,
    recipe: Literal["default", "thorough", "paper"] = "default",
    samples: Path | None = None,
    channel: options.Channel = None,
    pixel_size: options.PixelSize = None,
    axes: options.Axes = None,
    kind: Literal["cells", "area"] = "cells",
    rater: str | None = None,
    members: int | None = None,
    steps: int | None = None,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
) -> int:
    """Train an ensemble on the raters' consensus, and hold it to the expert gate.

    Args:
        start: A model to fine-tune, or "scratch". By default, a library model if there are few images.
        seed: The same seed gives the same ensemble.
        recipe: "thorough" spends more time for a little more accuracy; "paper" is the article's.
        samples: A sample sheet, so that each animal's images stay in one fold.
        kind: Whether the outlines are of cells, or of an area to count cells in.
        rater: Learn from this rater alone: an expert model.
        members: Train only so many members; 1 gives a single model.
        steps: Training steps per member, instead of the number derived from the data.
    """
    with progress_display() as progress:
        card = celljury.train(
            images,
            raters,
            out,
            start=start,
            seed=seed,
            min_area_px=min_area,
            ignore=ignore,
            recipe=recipe,
            samples=samples,
            channel=channel,
            pixel_size_um=pixel_size,
            axes=axes,
            kind=kind,
            rater=rater,
            members=members,
            steps=steps,
            device=device,
            scheduler=scheduler,
            progress=progress,
        )
    status = show_verdict(card.verdict)
    say(
        f"Model: {out}"
        + (f" (fine-tuned from {card.training.started_from})" if card.training.started_from else "")
    )
    return status


def validate(
    model: options.Model,
    images: options.Images,
    raters: options.Raters,
    /,
    *,
    ignore: options.Ignore = None,
    min_area: options.MinArea = None,
    channel: options.Channel = None,
    pixel_size: options.PixelSize = None,
    axes: options.Axes = None,
) -> int:
    """Hold an existing model to the expert gate, on images that it has not seen."""
    with progress_display() as progress:
        card = celljury.validate(
            model,
            images,
            raters,
            ignore=ignore,
            min_area_px=min_area,
            channel=channel,
            pixel_size_um=pixel_size,
            axes=axes,
            progress=progress,
        )
    return show_verdict(card.verdict)


def predict(
    model: options.Model,
    images: options.Images,
    /,
    *,
    out: options.Out,
    channel: options.Channel = None,
    pixel_size: options.PixelSize = None,
    axes: options.Axes = None,
    stack: options.Stack = "max",
    plane_step: options.PlaneStep = 1,
    export: tuple[Literal["rois", "geojson", "overlays"], ...] = (),
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
) -> int:
    """Find the cells in images.

    Args:
        export: Also write ImageJ ROI sets, QuPath GeoJSON or overlay pictures. May be repeated.
    """
    with progress_display() as progress:
        result = celljury.predict(
            model,
            images,
            out,
            channel=channel,
            pixel_size_um=pixel_size,
            axes=axes,
            stack=stack,
            plane_step=plane_step,
            export=export,
            device=device,
            scheduler=scheduler,
            progress=progress,
        )
    complain(result.problems)
    table([{key: row[key] for key in ("image", "count", "quality_flag")} for row in result.images], limit=20)
    if flagged := sum(bool(row["quality_flag"]) for row in result.images):
        say(
            f"{flagged} of {len(result.images)} images are unlike those "
            "that the model learnt from. Look at their cells."
        )
    if not result.card.verdict.validated:
        say("This model is not validated; images.csv says so.")
    say(f"{plural(sum(result.counts.values()), 'cell')} in {plural(len(result.images), 'image')}: {out}")
    return UNSOUND if result.problems else DONE


def measure(
    images: options.Images,
    labels: Path,
    /,
    *,
    out: options.Out,
    regions: Path | None = None,
    samples: Path | None = None,
    channel: options.Channel = None,
    pixel_size: options.PixelSize = None,
    axes: options.Axes = None,
    stack: options.Stack = "max",
    plane_step: options.PlaneStep = 1,
    min_area: float = 0,
    inner_labels: Path | None = None,
    inner_channel: str | None = None,
) -> int:
    """Count cells and measure their intensity, per image and region.

    Args:
        labels: Labels, masks or outlines of the cells, from any tool.
        regions: A folder of named outlines or masks.
        samples: A sample sheet, whose columns are added so that `stats` can read the table.
        min_area: Leave out objects of fewer pixels.
        inner_labels: The cells of a second marker; a cell that holds a whole one is positive.
        inner_channel: The channel of the second marker.
    """
    with progress_display() as progress:
        result = celljury.measure_cells(
            images,
            labels,
            out,
            regions=regions,
            samples=samples,
            channel=channel,
            pixel_size_um=pixel_size,
            axes=axes,
            stack=stack,
            plane_step=plane_step,
            min_area_px=min_area,
            inner_labels=inner_labels,
            inner_channel=inner_channel,
            progress=progress,
        )
    complain(result.problems)
    if result.unpaired:
        say(f"Passed over {len(result.unpaired)} files without an image, such as {result.unpaired[0]}")
    table(
        result.images[["image", "region", "count", "count_per_mm2", "mean_intensity"]].to_dict("records"),
        limit=20,
    )
    say(f"{plural(len(result.cells), 'cell')}: {out}")
    return UNSOUND if result.problems else DONE


def stats(
    table: Path,
    /,
    *,
    out: options.Out,
    control: str | None = None,
    method: Literal["default", "paper", "thesis"] = "default",
    measure: tuple[str, ...] = (),
    factor: tuple[str, ...] | None = None,
    group_by: str | None = None,
    paired: bool = False,
    independent_images: bool = False,
    pairs: Literal["all", "control"] = "all",
    family: Literal["all", "measure", "region"] = "all",
    order: tuple[str, ...] = (),
) -> int:
    """Compare groups, with the animal as the unit.

    Args:
        table: CSV, TSV or XLSX with image, animal, condition, count and region_area_px or region_area_mm2.
        control: The condition that the others are compared with.
        method: "paper" and "thesis" are the published tests, which take each image as a sample.
        measure: A numeric column to compare, instead of counts and intensities. May be repeated.
        factor: A column to cross with the condition, such as genotype. May be repeated.
        group_by: The column with the groups, if it is not "condition".
        paired: An animal named in several conditions is one animal, measured again.
        independent_images: Every image comes from an animal of its own.
        pairs: Compare all pairs of conditions, or each with the control only.
        family: What Holm's correction spans.
        order: The conditions in the order wanted. May be repeated.
    """
    from celljury.report.findings import findings

    analysis = celljury.compare_groups(
        table,
        out,
        control=control,
        method=method,
        measures=measure,
        factors=factor,
        group_by=group_by,
        paired=paired,
        independent_images=independent_images,
        pairs=pairs,
        family=family,
        order=order,
    )
    say(*(finding.text for finding in findings(analysis)[:_FINDINGS_SHOWN]))
    say(
        *(f"Note: {note}" for note in analysis.notes),
        f"{len(analysis.comparisons)} comparisons: {out / 'comparisons.csv'}",
    )
    return DONE


def show_verdict(verdict: "Verdict") -> int:
    table(
        [
            {
                "image": s.image,
                "count": s.count,
                "consensus": s.reference_count,
                "f1": s.f1,
                "needed": s.bound,
                "passes": s.passes,
            }
            for s in verdict.image_scores
        ]
    )
    say(verdict.summary, verdict.advice)
    return DONE if verdict.validated else UNSOUND


COMMANDS = (consensus, compare, train, validate, predict, measure, stats)
