"""One Dask worker, two, and two of which one is killed: python benchmarks/cluster.py [--images N] [--side PX]

The work is N small images and a slide. Scheduler and workers are on loopback, and each worker has one thread
and, where the system allows it, one core. The exit status is 1 if a claim fails.
"""

import argparse
import shutil
import subprocess
import sys
import threading

import psutil
from distributed import Client, LocalCluster
from processes import timed
from simulated import FIELD_PX, MODEL, judge, results, scratch, write_slide

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--images", type=int, default=120)
parser.add_argument("--side", type=int, default=6800, help="of the slide")
options = parser.parse_args()

work, workers = scratch("cluster"), []
for number in range(options.images):
    write_slide(work / "images" / f"{number}.tif", FIELD_PX, number)
write_slide(work / "images" / "slide.tif", options.side)
gigapixels = (options.images * FIELD_PX**2 + options.side**2) / 1e9


def predict(name, *more):
    cost = timed("predict", MODEL, work / "images", "-o", work / name, *more)
    print(f"{name}: {cost.seconds / gigapixels:.0f} s per gigapixel; the command itself: {cost}")
    return cost.seconds


def add_worker(client):
    command = [
        sys.executable,
        "-m",
        "distributed.cli.dask_worker",
        client.scheduler.address,
        "--host=127.0.0.1",
    ]
    command += [
        "--nthreads=1",
        "--no-nanny",
        "--no-dashboard",
        "--dashboard-address=127.0.0.1:0",
        "--memory-limit=0",
    ]
    workers.append(psutil.Popen(command, stderr=subprocess.DEVNULL))
    if hasattr(workers[-1], "cpu_affinity"):
        workers[-1].cpu_affinity(psutil.Process().cpu_affinity()[-len(workers) :][:1])
    client.wait_for_workers(len(workers), timeout=60)


predict("local")
loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
with (
    LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **loopback) as cluster,
    Client(cluster) as client,
):
    remote = ("--scheduler", cluster.scheduler_address)
    try:
        add_worker(client)
        one_s = predict("one worker", *remote)
        add_worker(client)
        two_s = predict("two workers", *remote)
        threading.Timer(0.7 * two_s, workers[0].kill).start()
        predict("one of two killed", *remote)
        was_lost = len(client.nthreads()) == 1
    finally:
        for worker in workers:
            if worker.poll() is None:
                worker.kill()

local = results(work / "local")
same = {name: results(work / name) == local for name in ("one worker", "two workers", "one of two killed")}
shutil.rmtree(work)
judge(
    {f"{name}: every file is that of the local run": holds for name, holds in same.items()}
    | {
        "the worker was lost during the run": was_lost,
        f"two workers are {one_s / two_s:.2f} times as fast as one (at least 1.7)": one_s / two_s >= 1.7,
    }
)
