"""A study of 300 images and one of 3,000: python benchmarks/scaling.py [--images N] [--side PX]

Both run from their files to the report with a frozen model, so that no fixed cost of training flatters the
ratio. The exit status is 1 if a claim fails.
"""

import argparse
import shutil

from processes import timed
from simulated import judge, scratch, write_study

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--images", type=int, default=300, help="in the smaller study")
parser.add_argument("--side", type=int, default=512)
options = parser.parse_args()

work, costs = scratch("scaling"), []
for name, images in (("small", options.images), ("large", 10 * options.images)):
    write_study(work / name, images, options.side)
    costs.append(timed("run", work / name))
    print(f"{images:,} images: {costs[-1]}")
(small, large), again = costs, timed("run", work / "small")
times, memory = large.seconds / small.seconds, large.peak_gb / small.peak_gb
report_mb = (work / "large" / "results" / "report.html").stat().st_size / 1e6
compared = (work / "large" / "results" / "statistics" / "comparisons.csv").exists()
shutil.rmtree(work)
judge(
    {
        "the groups were compared": compared,
        f"ten times the images take {times:.1f} times as long (at most 11)": times <= 11,
        f"and {memory:.2f} times the memory (at most 1.5)": memory <= 1.5,
        f"their report has {report_mb:.1f} MB (under 25)": report_mb < 25,
        f"the unchanged smaller study runs again in {again.seconds:.1f} s (under 3)": again.seconds < 3,
    }
)
