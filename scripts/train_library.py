"""Train the models that ship with celljury: python scripts/train_library.py [NAME ...]

It reads the article's labs from ../shared/data/labs, or from the folder that CELLJURY_LABS names.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "benchmarks"))

from labs import CFOS_LABS, LABS, WUE1_PIXEL_SIZE_UM, annotated, pooled

from celljury.core.progress import silent
from celljury.models.card import About
from celljury.models.library import SHIPPED
from celljury.models.recipes import GENERAL, RECIPES
from celljury.models.store import load_model, save_model
from celljury.workflow.annotated import load_annotated
from celljury.workflow.reading import Reading
from celljury.workflow.train import TrainingOptions, train_ensemble

CREDIT = (
    "Images and outlines by Segebarth, Griebel and colleagues (eLife 2020, 9:e59780), "
    "from github.com/matjesg/bioimage_analysis (Apache-2.0)."
)
FIVE_IMAGES = (
    "It learnt from five images of one lab, whose pixel size is not recorded, "
    "so it cannot rescale by pixel size."
)


def parvalbumin():
    folder = LABS / "lab-wue1" / "parvalbumin"
    return load_annotated(
        folder / "images", folder / "masks", reading=Reading(pixel_size_um=WUE1_PIXEL_SIZE_UM)
    )


def about(organism, marker, tissue, microscope, limits, credit=CREDIT):
    return About(
        organism=organism, marker=marker, tissue=tissue, microscope=microscope, limits=limits, credit=credit
    )


# name: (its images, the model it starts from, what the card says)
MODELS = {
    "cfos-hippocampus": (
        lambda: annotated("lab-wue1"),
        None,
        about(
            "mouse",
            "cFOS",
            "hippocampus (DG, CA3, CA1)",
            "confocal, maximum projections",
            "It learnt from one lab and one microscope.",
        ),
    ),
    "cfos": (
        lambda: pooled(CFOS_LABS),
        None,
        about(
            "mouse",
            "cFOS",
            "hippocampus, thalamus and amygdala",
            "confocal and wide-field",
            "It knows nuclei of about 8 to 25 pixels across; give the pixel size if yours are not. "
            "How faint a nucleus counts is a compromise between three labs, so validate it on yours.",
        ),
    ),
    "cfos-thalamus": (
        lambda: annotated("lab-mue"),
        "cfos-hippocampus",
        about("mouse", "cFOS", "paraventricular thalamus", "confocal", FIVE_IMAGES),
    ),
    "cfos-amygdala": (
        lambda: annotated("lab-inns1"),
        "cfos-hippocampus",
        about("mouse", "cFOS", "amygdala", "wide-field", FIVE_IMAGES),
    ),
    "gaba-zebrafish": (
        lambda: annotated("lab-wue2"),
        "cfos",
        about("zebrafish larva", "GABA", "hindbrain", "confocal", FIVE_IMAGES),
    ),
    "parvalbumin": (
        parvalbumin,
        "cfos",
        about(
            "mouse",
            "parvalbumin",
            "hippocampus",
            "confocal, maximum projections",
            "This is one expert's model, from four images: it has that expert's bias, "
            "and objectivity was not assessed.",
            "Images and masks by Segebarth, Griebel and colleagues, from github.com/matjesg/DeepFLaSH (MIT).",
        ),
    ),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or MODELS:
        fields, start, description = MODELS[name]
        base = start and load_model(SHIPPED / start)
        options = TrainingOptions(RECIPES["default"], start=base)
        if name == "cfos":
            options = replace(options, recipe=GENERAL, balance=True, folds=5)
        with tempfile.TemporaryDirectory() as scratch:
            model = train_ensemble(fields(), options, name, Path(scratch), silent, description)
        save_model(model, SHIPPED / name)
        print(f"{name}: {model.card.verdict.summary}", flush=True)
