"""A whole slide beside small images: python benchmarks/slides.py [--side PX] [--study]

Predicts a slide that is tissue all over, then measures its labels in 341 nested regions and compares them.
`--study` also runs it as a study with exports. The exit status is 1 if a claim fails.
"""

import argparse
import shutil
import time

import numpy as np
from processes import timed
from simulated import FIELD_PX, MODEL, judge, scratch, write_atlas, write_slide

from celljury.core.parallel import cores
from celljury.objects.cells import Cells
from celljury.objects.similarity import sparse_similarity
from celljury.workflow.counted import load_counted
from celljury.workflow.jobs import Outputs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--side", type=int, default=30_000)
parser.add_argument("--study", action="store_true")
options = parser.parse_args()

work, gigapixels = scratch("slides"), options.side**2 / 1e9
fields = max(4 * cores(), round(100 * gigapixels))
for number in range(fields + 1):
    write_slide(work / "fields" / f"{number}.tif", FIELD_PX, number)
write_slide(work / "images" / "slide.tif", options.side)
write_atlas(work / "regions" / "slide.geojson", options.side)

one = timed("predict", MODEL, work / "fields" / "0.tif", "-o", work / "one")
small = timed("predict", MODEL, work / "fields", "-o", work / "small")
slide = timed("predict", MODEL, work / "images", "-o", work / "slide")
# The small images' rate is taken without the start of the command, and the slide's with it.
small_s = (small.seconds - one.seconds) / (fields * FIELD_PX**2 / 1e9)
share = small_s / (slide.seconds / gigapixels)
cells = load_counted(Outputs(work / "slide").record("slide")).found.cells
print(f"{cores()} cores. {fields + 1} small images: {small}; {small_s:.0f} s per gigapixel")
print(f"Slide with {len(cells):,} cells: {slide}")
print(f"  per gigapixel: {slide.seconds / gigapixels:.0f} s, {slide.cpu_seconds / gigapixels:.0f} CPU s")

costs = {"predict": slide}
costs["measure"] = timed(
    "measure", work / "images", work / "slide", "--regions", work / "regions", "-o", work / "m"
)
costs["compare"] = timed("compare", work / "slide", work / "slide")
if options.study:
    exports = "export = ['rois', 'geojson', 'overlays']"
    (work / "study.toml").write_text(f"{exports}\n[markers.cFOS]\nmodel = '{MODEL}'\n")
    costs["run"] = timed("run", work)
for command, cost in list(costs.items())[1:]:
    print(f"{command}: {cost}")

below = np.flatnonzero(cells.starts < (options.side - 3) * options.side)
moved = Cells(cells.shape, cells.starts[below] + 3 * options.side, cells.owners[below], cells.lengths[below])
began = time.perf_counter()
f1 = sparse_similarity(cells, moved).f1()
matching_s = time.perf_counter() - began
shutil.rmtree(work)
judge(
    {
        f"the slide runs at {share:.0%} of the small images' rate (at least 80%)": share >= 0.8,
        f"matching with cells moved by 3 px (F1 {f1:.2f}) takes {matching_s:.1f} s (under 10)": matching_s
        < 10,
    }
    | {f"{name} takes {cost.peak_gb:.2f} GB (at most 2)": cost.peak_gb <= 2 for name, cost in costs.items()}
)
