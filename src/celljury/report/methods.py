"""The image-analysis part of a methods section, written from what really ran."""

from __future__ import annotations

from celljury.core.version import __version__
from celljury.report.content import MarkerSection, Report

_STACKS = {
    "max": "Stacks, if any, were counted in their maximum projection.",
    "planes": "Stacks were counted plane by plane.",
    "3d": "Cells were found plane by plane and linked across planes, so that each counts once.",
}


def methods(report: Report) -> str:
    sentences = [
        f"Images were analysed with celljury {__version__}, "
        "following Segebarth, Griebel et al. (eLife 2020, 9:e59780).",
        *(sentence for marker in report.markers for sentence in _marker(marker)),
        _STACKS[report.stack],
        "A cell was assigned to the regions that hold its centroid. Intensities are the files' own values.",
    ]
    for inner, outer, share in report.pairs:
        held = "a whole" if share == 1 else f"at least {share:.0%} of a"
        sentences.append(f"A {outer} cell was counted as positive when it held {held} {inner} cell.")
    if report.conclusions:
        if trained := report.measures[report.measures["trained_on"]]["image"].nunique():
            sentences.append(f"The {trained} training images were left out of the statistics.")
        sentences.append(report.conclusions.methods)
    return " ".join(sentences)


def _marker(marker: MarkerSection) -> list[str]:
    card, verdict, training = marker.card, marker.card.verdict, marker.card.training
    sentences = []
    if marker.agreement:
        raters, images = len(marker.agreement["raters"]), len(marker.agreement["images"])
        combined = "a majority vote" if marker.majority else "STAPLE (Warfield et al. 2004)"
        outlined = f"{marker.name} was outlined in {images} images by"
        sentences.append(
            f"{outlined} {raters} raters, whose outlines were combined by {combined}."
            if raters > 1
            else f"{outlined} one rater."
        )
    members = len(verdict.passed) + len(verdict.dropped)
    if marker.frozen:
        sentences.append(f"The ensemble '{card.name}' of {members} U-Nets was used without further training.")
    else:
        start = (
            f"fine-tuned from the ensemble '{training.started_from}'"
            if training.started_from
            else "trained from scratch"
        )
        sentences.append(
            f"{members} U-Nets were {start} in {members}-fold cross-validation, with each animal's images in one fold "
            f"(recipe '{training.recipe}', {training.steps:,} steps, seed {training.seed})."
        )
    if verdict.f1 is None:
        sentences.append("The ensemble was not validated on this study's images.")
    else:
        score = "Dice coefficient" if card.plan.kind == "area" else "F1 (IoU > 0.5)"
        raters_range = (
            f"raters: {verdict.bound:.2f} to {max(verdict.raters.values()):.2f}"
            if verdict.raters
            else f"required with one rater: {verdict.bound}"
        )
        sentences.append(
            f"On images that had not trained them, the mean {score} against "
            f"the consensus was {verdict.f1:.2f} ({raters_range}), "
            f"and {len(verdict.passed)} networks matched the required level on each of their images; "
            f"the ensemble {'passed' if verdict.validated else 'failed'} validation."
        )
    sentences.append(
        f"The probabilities of {len(card.members)} networks were averaged, "
        f"and objects under {card.plan.min_area_px:.0f} pixels discarded."
    )
    if marker.partly_ignored:
        where = "one image" if marker.partly_ignored == 1 else f"{marker.partly_ignored} images"
        sentences.append(f"In {where}, areas marked as unusable were left out of counts and areas.")
    return sentences
