"""A study the size of a thesis, from files to the report: python benchmarks/whole_study.py [--stacks N] [--side PX]

Three-channel 12-bit stacks, two markers, ImageJ outlines of three simulated raters, two regions, two genotypes by
three conditions in two batches, and an XLSX sheet whose typing slip `check` must find.
"""

import argparse
import shutil
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import tifffile
from labs import WORK, show
from processes import timed

import celljury
from celljury.annotations import write_rois
from celljury.core.parallel import in_threads
from celljury.simulate.raters import RATERS
from celljury.simulate.tissue import photograph, scatter

ANIMALS = list(product(("WT", "KO"), ("home cage", "context", "shocked"), range(4)))
FOLD_CHANGES = {"WT": (1, 2, 3), "KO": (1, 2, 1.5)}
ANNOTATED = 8
SETTINGS = """control = "home cage"

[markers.cFOS]
channel = 2

[markers.Parv]
channel = 3

[statistics]
pairs = "control"
measures = ["count", "positive_fraction"]
"""


def write_stack(study, number, side):
    animal, random, shape = 7 * number % len(ANIMALS), np.random.default_rng(number), (side, side)
    genotype, condition, sibling = ANIMALS[animal]
    effect = FOLD_CHANGES[genotype][animal // 4 % 3] * np.exp(
        np.random.default_rng([animal, 1]).normal(0, 0.12)
    )
    nuclei = scatter(shape, random.poisson(90 * effect * side**2 / 1e6) + 8, random, 6, 1.3)
    somata = scatter(shape, 4 + side**2 // 25_000, random, 12)
    nuclei += [
        replace(soma, long_px=6, short_px=6, contrast=1.3) for soma in somata if random.random() < effect / 6
    ]
    cells = {"cFOS": nuclei, "Parv": somata}
    sharp = np.array([photograph(own, shape, random) for own in ([], *cells.values())])
    name = f"mouse {animal + 1}/section {number}"
    (study / "images" / name).parent.mkdir(parents=True, exist_ok=True)
    metadata = {"axes": "ZCYX", "unit": "um", "spacing": 2}
    tifffile.imwrite(
        study / "images" / f"{name}.tif",
        np.array([sharp // 2, sharp, sharp // 3]),
        imagej=True,
        resolution=(1.61, 1.61),
        metadata=metadata,
    )
    write_rois(
        study / "regions" / f"{name}.zip", np.repeat([1, 2], side * side // 2).reshape(shape), ["CA1", "DG"]
    )
    for (marker, own), rater in product(cells.items(), RATERS[:3] if number < ANNOTATED else ()):
        write_rois(
            study / "annotations" / marker / rater.name / f"{name}_RoiSet.zip", rater.draw(own, shape, random)
        )
    return {
        "Image": f"{name}.tif",
        "Animal": animal + 1,
        "Genotype": genotype,
        "Condition": condition,
        "Batch": 1 + sibling % 2,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stacks", type=int, default=650)
    parser.add_argument("--side", type=int, default=1024)
    options, study = parser.parse_args(), WORK / "whole-study"
    shutil.rmtree(study, ignore_errors=True)
    sheet = pd.DataFrame(
        in_threads(lambda number: write_stack(study, number, options.side), range(options.stacks))
    )
    (study / "study.toml").write_text(SETTINGS)
    sheet.assign(Condition=sheet["Condition"].mask(sheet.index == 24, "home cgae")).to_excel(
        study / "samples.xlsx", index=False
    )
    problems = celljury.check_study(study).problems
    assert any("home cgae" in str(problem) for problem in problems), problems
    sheet.to_excel(study / "samples.xlsx", index=False)
    for title in ("check", "run", "run again"):
        seconds, _, memory = timed(title.split()[0], study)
        show(f"{title}: s", seconds, f"{memory:.2f} GB")
    result = celljury.run_study(study)
    print(*result.withheld, *result.findings[:5], sep="\n")
