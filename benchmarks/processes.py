"""Running `celljury` as a user does, with its time and peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gb: float

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} CPU s, {self.peak_gb:.2f} GB"


def start(*arguments, **environment):
    errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
    command = [sys.executable, "-m", "celljury", *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, env=os.environ | environment)
    process.errors = errors
    return process


def finish(process):
    """Status 3 is a model that is not validated, as after a few steps of training."""
    with process.errors:
        if process.wait() not in (0, 3):
            process.errors.seek(0)
            sys.exit(process.errors.read())


def timed(*arguments, **environment):
    began, process, peak, cpu = time.perf_counter(), start(*arguments, **environment), 0, 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
        time.sleep(0.01)
    finish(process)
    return Cost(time.perf_counter() - began, cpu, peak / 1e9)
