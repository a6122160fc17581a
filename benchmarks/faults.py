"""Killing a study's run at random moments: python benchmarks/faults.py [--kills N] [--side PX] [--steps N]

The study has outlines to train on, small images and a slide. It is run again after each kill until it
finishes, and then begun anew. Every file that a kill leaves, and every finished result, must equal that of
an undisturbed run. Every fourth kill is a Ctrl-C. The exit status is 1 if a claim fails.
"""

import argparse
import os
import random
import shutil
import signal

import psutil
from processes import finish, start, timed
from simulated import MODEL, judge, results, scratch, write_slide, write_study

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--kills", type=int, default=20)
parser.add_argument("--side", type=int, default=4200, help="of the slide")
parser.add_argument("--steps", type=int, default=10, help="of training")
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()

work, moments = scratch("faults"), random.Random(options.seed)
write_study(work, 20, 384, f"start = '{MODEL}'\nsteps = {options.steps}")
write_slide(work / "images" / "slide.tif", options.side)
with (work / "samples.csv").open("a") as sheet:
    sheet.write("slide,mouse 0,a\n")
undisturbed = timed("run", work, "--unvalidated")
expected, kills, spoilt, finished = results(work / "results"), 0, [], []
print(f"Undisturbed: {undisturbed}; {len(expected)} files")

while kills < options.kills:
    shutil.rmtree(work / "results")
    while True:
        process, moment = (
            start("run", work, "--unvalidated"),
            moments.uniform(0.05, 0.6) * undisturbed.seconds,
        )
        try:
            process.wait(moment if kills < options.kills else None)
            break
        except psutil.TimeoutExpired:
            kills += 1
        process.send_signal(signal.SIGINT) if kills % 4 == 0 and os.name != "nt" else process.kill()
        process.wait()
        left = results(work / "results")
        spoilt += [name for name, content in left.items() if expected.get(name) != content]
        print(f"Kill {kills} after {moment:.1f} s leaves {len(left)} files")
    finish(process)
    finished.append(results(work / "results") == expected and not any(work.rglob(".partial-*")))

shutil.rmtree(work)
judge(
    {
        f"{kills} kills left {len(spoilt)} files unlike the final ones {spoilt[:3] or ''}": not spoilt,
        f"{sum(finished)} of {len(finished)} interrupted runs ended like the undisturbed one": all(finished),
    }
)
