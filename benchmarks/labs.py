"""The article's public labs in ../shared/data, and what the accuracy benchmarks share."""

import csv
import os
import sys
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from celljury.annotations import read_labels
from celljury.core.progress import silent
from celljury.models.recipes import RECIPES
from celljury.models.store import CARD_FILE, load_model, save_model
from celljury.objects.labels import components, countable
from celljury.objects.similarity import similarity
from celljury.workflow.annotated import load_annotated
from celljury.workflow.loading import ensemble_on
from celljury.workflow.reading import Reading
from celljury.workflow.train import TrainingOptions, starting_model, train_ensemble

LABS = Path(os.environ.get("CELLJURY_LABS") or Path(__file__).parents[2] / "shared" / "data" / "labs")
WORK = Path(__file__).parent / "work"
PUBLISHED_MIN_AREA_PX = {"lab-wue1": 30, "lab-mue": 30, "lab-inns1": 16, "lab-wue2": 112}
SMALL_LABS = ("lab-mue", "lab-inns1", "lab-wue2")
CFOS_LABS = ("lab-mue", "lab-inns1", "lab-wue1")
WUE1_PIXEL_SIZE_UM = 0.621


@cache
def annotated(lab):
    """A lab's images with their consensus. The condition is the stratum in lab-wue1, and else the lab."""
    ignore = LABS / lab / "ignore"
    reading = Reading(pixel_size_um=WUE1_PIXEL_SIZE_UM if lab == "lab-wue1" else None)
    fields = load_annotated(
        LABS / lab / "images",
        LABS / lab / "raters",
        reading=reading,
        ignore=ignore if ignore.is_dir() else None,
    )
    return [replace(field, condition=strata()[field.name] if lab == "lab-wue1" else lab) for field in fields]


def pooled(labs):
    return [replace(field, condition=lab) for lab in labs for field in annotated(lab)]


@cache
def strata():
    with (LABS / "lab-wue1" / "strata.csv").open() as file:
        return {row["image"]: row["stratum"] for row in csv.DictReader(file)}


def wue1_split():
    """18 images on which the recipe was developed, and 9, one per stratum, that had no part in that."""
    by_stratum = {s: [name for name, own in strata().items() if own == s] for s in set(strata().values())}
    test = {names[(2 + int(stratum)) % 3] for stratum, names in by_stratum.items()}
    fields = annotated("lab-wue1")
    return [field for field in fields if field.name not in test], [
        field for field in fields if field.name in test
    ]


def trained(name, fields, recipe=RECIPES["default"], **options):
    """An ensemble, which is kept in benchmarks/work. Remove that folder to train anew."""
    folder = WORK / "models" / name
    if not (folder / CARD_FILE).exists():
        began = time.perf_counter()
        model = train_ensemble(fields, TrainingOptions(recipe, **options), name, folder / ".training", silent)
        save_model(model, folder)
        print(f"trained {name} in {time.perf_counter() - began:.0f} s", file=sys.stderr)
    return load_model(folder)


def ensemble_of(model):
    return ensemble_on("auto", model.card.architecture, model.card.plan, model.weights)


def fine_tuned(lab, seed=0, without=None):
    """As `train` does it on a few images: from a library model that has seen none of them."""
    fields = [field for field in annotated(lab) if field is not without]
    name = f"{lab}-tuned-{seed}" + (f"-without-{without.name}" if without else "")
    return trained(name, fields, seed=seed, start=starting_model("auto", RECIPES["default"], fields))


def published_f1(lab, field, labels):
    """F1 against the published consensus, with the connected parts of the foreground as objects."""
    [path] = (LABS / lab / "published-consensus").glob(f"{field.name}_*")
    sides = (read_labels(path), components(labels))
    return similarity(
        *(countable(side, PUBLISHED_MIN_AREA_PX[lab], field.reference.field.ignore) for side in sides)
    ).f1()


def show(title, values, target=""):
    values = np.atleast_1d(values)
    each = f"  ({', '.join(f'{value:.3f}' for value in values)})" if 1 < len(values) <= 5 else ""
    print(f"{title:62}{np.mean(values):7.3f}  {target}{each}", flush=True)
