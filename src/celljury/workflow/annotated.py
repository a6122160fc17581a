"""Annotated images, with their pixels: what ensembles are trained and validated on."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from celljury.consensus.reference import Reference
from celljury.core.box import Box
from celljury.core.errors import Problem, collecting, refuse
from celljury.core.parallel import in_threads
from celljury.core.progress import Progress, silent
from celljury.images import Channel, ImageRef, find_images, keeping_open
from celljury.inference.ensemble import Detection, Ensemble
from celljury.inference.glass import tissue_boxes
from celljury.inference.levels import Levels, measure_levels
from celljury.models.plan import Kind, Plan
from celljury.workflow.reading import Reading, pixel_hash
from celljury.workflow.references import load_references

Samples = Mapping[str, tuple[str, str]]
"""The animal and the condition of images, by name; empty where unknown."""


@dataclass(frozen=True, eq=False)
class Annotated:
    """One field. `surroundings` are the parts of the whole image on which its levels are measured."""

    reference: Reference
    pixels: np.ndarray
    surroundings: list[np.ndarray]
    pixel_size_um: float | None
    pixel_hash: str
    animal: str
    condition: str
    _levels: dict[float, Levels] = dataclasses.field(default_factory=dict, init=False)

    @property
    def name(self) -> str:
        return self.reference.field.name

    def levels(self, plan: Plan) -> Levels:
        zoom = float(plan.zoom_for(self.pixel_size_um))
        if zoom not in self._levels:
            self._levels[zoom] = measure_levels(self.surroundings, zoom)
        return self._levels[zoom]

    def find(self, ensemble: Ensemble, *, variants: bool = False) -> Detection:
        return ensemble.find(
            self.pixels, self.pixel_size_um, levels=self.levels(ensemble.plan), variants=variants
        )


def with_pixels(
    references: Sequence[Reference], images: Sequence[ImageRef], reading: Reading, samples: Samples
) -> list[Annotated]:
    refs, problems = {image.name: image for image in images}, list[Problem]()

    def read(name: str) -> list[Annotated]:
        with collecting(problems), reading.open(refs[name]) as channel:
            around = [channel.read(box) for box in tissue_boxes(channel.read, channel.shape)]
            size = reading.geometry(channel).pixel_size_um
            whole = around[0] if around[0].shape == channel.shape else None
            return [
                Annotated(
                    reference,
                    _window(channel, whole, reference.field.box),
                    around,
                    size,
                    pixel_hash(np.vstack(around)),
                    *samples.get(name, ("", "")),
                )
                for reference in references
                if reference.field.image == name
            ]
        return []

    names = dict.fromkeys(reference.field.image for reference in references)
    annotated = [field for fields in in_threads(read, names) for field in fields]
    refuse(problems)
    return annotated


@keeping_open()
def load_annotated(
    images: Path,
    raters: Path,
    *,
    reading: Reading,
    axes: str | None = None,
    ignore: Path | None = None,
    min_area_px: float | None = None,
    kind: Kind = "cells",
    samples: Path | None = None,
    progress: Progress = silent,
) -> list[Annotated]:
    """From plain folders. Images that no rater outlined are passed over."""
    found = find_images(images, axes=axes)
    refuse(found.problems)
    known: Samples = {}
    if samples is not None:
        from celljury.study.sheet import read_sheet

        sheet = read_sheet(samples, [image.name for image in found.images], paired=True)
        known = {row.image: (row.animal, row.condition) for row in sheet.table.itertuples()}
    references = load_references(
        raters,
        found.images,
        ignore=ignore,
        min_area_px=min_area_px,
        kind=kind,
        reading=reading,
        progress=progress,
    )
    if samples is not None:
        unlisted = [reference.field.image for reference in references if reference.field.image not in known]
        refuse(
            Problem(
                str(samples), f"It has no row for the annotated image {name}.", "Add one with its animal."
            )
            for name in unlisted
        )
    return with_pixels(references, found.images, reading, known)


def _window(channel: Channel, whole: np.ndarray | None, box: Box) -> np.ndarray:
    return channel.read(box) if whole is None else whole[box.slices]
