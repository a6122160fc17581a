"""The `validate` step: holding a trained model, frozen, to the expert gate on other images."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from celljury.core.errors import InputError
from celljury.core.parallel import in_threads
from celljury.core.progress import Progress, silent
from celljury.inference.ensemble import Ensemble
from celljury.models.card import Card
from celljury.models.gate import ImageScore, judge
from celljury.models.library import locate
from celljury.models.store import Model, load_model
from celljury.workflow.annotated import Annotated, load_annotated
from celljury.workflow.paths import optional_path
from celljury.workflow.reading import Reading
from celljury.workflow.train import plan_for, typical_features


def validate(
    model: str | Path,
    images: str | Path,
    raters: str | Path,
    *,
    ignore: str | Path | None = None,
    min_area_px: float | None = None,
    channel: int | str | None = None,
    pixel_size_um: float | None = None,
    axes: str | None = None,
    progress: Progress = silent,
) -> Card:
    """The model's card with its verdict on these images. The model itself is not changed.

    Images that the model, or the model it started from, was trained on do not count.
    """
    loaded = load_model(locate(model))
    annotated = load_annotated(
        Path(images),
        Path(raters),
        reading=Reading(channel, pixel_size_um),
        axes=axes,
        ignore=optional_path(ignore),
        min_area_px=min_area_px,
        kind=loaded.card.plan.kind,
        progress=progress,
    )
    return validate_frozen(loaded, annotated, progress).card


def unseen(model: Model, annotated: Sequence[Annotated]) -> list[Annotated]:
    return [field for field in annotated if field.pixel_hash not in model.card.seen_hashes]


def validate_frozen(
    model: Model, annotated: Sequence[Annotated], progress: Progress, *, adapt: bool = False
) -> Model:
    """The members that pass, under a card with the new verdict.

    With `adapt`, the scale and the smallest cell are derived from these outlines, and images count as
    typical when they are like these. The weights stay as they are.
    """
    card = model.card
    if not (annotated := unseen(model, annotated)):
        raise InputError(
            card.name,
            "It was trained on all of these images, so they cannot validate it.",
            "Give annotated images that it has not seen.",
        )
    if adapt:
        card = card.model_copy(update={"plan": plan_for(annotated, card.architecture, card.plan.threshold)})
    ensemble = Ensemble.of(Model(card, model.weights))

    def test(field: Annotated) -> list[ImageScore]:
        detection = field.find(ensemble, variants=True)
        alone = [
            detection.variants.get(f"member {n}", detection.cells) for n in range(1, len(card.members) + 1)
        ]
        numbers = [None, *range(1, len(alone) + 1)]
        return [
            field.reference.score(cells.labels(), n)
            for n, cells in zip(numbers, [detection.cells, *alone], strict=True)
        ]

    scores = []
    for done, found in enumerate(in_threads(test, annotated), 1):
        scores += found
        progress("Validating", done, len(annotated))
    verdict = judge(scores, len(card.members))
    kept = [n - 1 for n in verdict.passed or verdict.dropped]
    members = tuple(card.members[i].model_copy(update={"number": i + 1}) for i in kept)
    result = Model(
        card.model_copy(update={"verdict": verdict, "members": members}),
        tuple(model.weights[i] for i in kept),
    )
    if adapt:
        return Model(
            result.card.model_copy(update={"typical": typical_features(annotated, Ensemble.of(result))}),
            result.weights,
        )
    return result
