"""Accuracy of a recipe on the article's labs: python benchmarks/accuracy.py [LAB ...] [--recipe R]

It trains and predicts on a GPU if there is one.
"""

import argparse
from itertools import combinations

import cv2
import numpy as np
from labs import (
    SMALL_LABS,
    annotated,
    ensemble_of,
    fine_tuned,
    published_f1,
    show,
    trained,
    wue1_split,
)
from scipy.stats import linregress

from celljury.inference.confidence import confidence
from celljury.models.recipes import RECIPES
from celljury.objects.similarity import matched, similarity

SMALL_TARGETS = {"lab-mue": 0.85, "lab-inns1": 0.86, "lab-wue2": 0.76}
CHANGES = {
    "gain × 0.5, rounded": (1, lambda x: (x * 0.5).round().astype(np.uint8)),
    "gain × 2, clipped": (1, lambda x: (x * 2.0).clip(0, 255).astype(np.uint8)),
    "12 bit": (1, lambda x: (x * (4095 / 255)).round().astype(np.uint16)),
    "16 bit": (1, lambda x: x.astype(np.uint16) * 257),
    "camera offset": (1, lambda x: x.astype(np.uint16) * 16 + 32768),
    "pixels half as large": (0.5, lambda x: cv2.resize(x, None, fx=2, fy=2, interpolation=cv2.INTER_LINEAR)),
    "pixels twice as large": (2, lambda x: cv2.resize(x, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)),
}


def against_others(title, runs):
    scores = [[field.reference.score(found.cells.labels(), None) for field, found in run] for run in runs]
    raters = np.mean([np.mean(list(score.raters_vs_others.values())) for score in scores[0]])
    show(
        f"{title}: F1 against the other raters",
        [np.mean([s.f1_vs_others for s in run]) for run in scores],
        f"> {raters:.3f}",
    )
    show(
        f"{title}: F1 against our consensus, touching cells apart",
        [np.mean([s.f1 for s in run]) for run in scores],
    )
    return scores


def calibration_error(model, run):
    """Over ten equal bins of confidence."""
    stated = np.concatenate([confidence(found.evidence, model.card.calibration) for _, found in run])
    right = np.concatenate([matched(field.reference.cells, found.cells) for field, found in run])
    return np.abs(np.bincount((stated * 10).astype(int), stated - right)).sum() / len(stated)


def wue1(recipe, seeds):
    development, test = wue1_split()
    models = [trained(f"wue1-{recipe}-{seed}", development, RECIPES[recipe], seed=seed) for seed in seeds]
    ensembles = [ensemble_of(model) for model in models]
    runs = [[(field, field.find(ensemble)) for field in test] for ensemble in ensembles]
    f1 = [
        np.mean([published_f1("lab-wue1", field, found.cells.labels()) for field, found in run])
        for run in runs
    ]
    show("lab-wue1: F1 against the published consensus", f1, "≥ 0.81")
    scores = against_others("lab-wue1", runs)
    between = [
        similarity(a.cells.labels(), b.cells.labels()).f1()
        for pair in combinations(runs, 2)
        for (_, a), (_, b) in zip(*pair, strict=True)
    ]
    if between:
        show("lab-wue1: F1 between seeds", np.mean(between), "≥ 0.97")
    show("lab-wue1: members that pass the gate, of 4", [len(m.card.verdict.passed) for m in models], "≥ 3")
    errors = np.array([[score.count / score.reference_count - 1 for score in run] for run in scores])
    show("lab-wue1: count error per image, absolute", np.abs(errors).mean(axis=1), "≤ 0.08")
    show("lab-wue1: count error per image, signed", errors.mean(axis=1))
    raters = [[abs(match.count_error) for match in field.reference.raters.values()] for field in test]
    show("lab-wue1: the raters' count error, absolute", np.mean(raters, axis=0))
    trend = linregress(np.log2([score.reference_count for score in scores[0]]), errors.mean(axis=0))
    show(
        "lab-wue1: change in count error as the count doubles",
        trend.slope,
        f"± {trend.stderr:.3f}, p = {trend.pvalue:.2f}",
    )
    show("lab-wue1: calibration error of confidence", list(map(calibration_error, models, runs)), "≤ 0.05")
    if recipe == "default":
        robustness(ensembles, test, f1)
        noisier(ensembles[0], test)


def robustness(ensembles, test, f1):
    for title, (coarseness, change) in CHANGES.items():

        def changed_f1(ensemble, field, change=change, coarseness=coarseness):
            found = ensemble.find(change(field.pixels), field.pixel_size_um * coarseness).cells.labels()
            if (
                coarseness > 1
            ):  # Whole pixels of a coarse image cannot follow an outline, so their edges are smoothed.
                found = cv2.resize((found > 0).astype(np.float32), field.pixels.shape[::-1]) > 0.5
            return published_f1("lab-wue1", field, found[::2, ::2] if coarseness < 1 else found)

        changed = [np.mean([changed_f1(ensemble, field) for field in test]) for ensemble in ensembles]
        show(f"lab-wue1: change in F1 with {title}", np.subtract(changed, f1), "within 0.03")


def noisier(ensemble, test):
    """Cells are judged against the noise, so a noisier image of the same field has fewer."""
    random, ratios = np.random.default_rng(0), []
    for field in test:
        noise_sd = np.diff(field.pixels.astype(float)).std() / 2**0.5
        pixels = field.pixels + random.normal(0, noise_sd * (1.2**2 - 1) ** 0.5, field.pixels.shape)
        ratios.append(len(ensemble.find(pixels, field.pixel_size_um).cells) / len(field.find(ensemble).cells))
    show("lab-wue1: change in count with 20% more noise", np.mean(ratios) - 1)


def small_lab(lab, seeds):
    """Each image is scored by a whole ensemble that `train` makes of the lab's other four."""
    fields = annotated(lab)
    models = [[fine_tuned(lab, seed, without=field) for field in fields] for seed in seeds]
    runs = [
        [(field, field.find(ensemble_of(model))) for field, model in zip(fields, own, strict=True)]
        for own in models
    ]
    f1 = [np.mean([published_f1(lab, field, found.cells.labels()) for field, found in run]) for run in runs]
    show(f"{lab}: F1 against the published consensus", f1, f"≥ {SMALL_TARGETS[lab]}")
    scores = against_others(lab, runs)
    errors = [np.mean([abs(score.count / score.reference_count - 1) for score in run]) for run in scores]
    show(f"{lab}: count error per image, absolute", errors)
    show(
        f"{lab}: ensembles that are validated, of 5",
        [sum(m.card.verdict.validated for m in own) for own in models],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labs", nargs="*", default=["lab-wue1", *SMALL_LABS])
    parser.add_argument("--recipe", default="default", choices=list(RECIPES), help="for lab-wue1")
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    for lab in arguments.labs:
        if lab == "lab-wue1":
            wue1(arguments.recipe, range(arguments.seeds))
        else:
            small_lab(lab, range(arguments.seeds))
