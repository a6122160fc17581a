"""Where tasks run: in threads on this machine, or on the workers of a Dask cluster that shares its files."""

from __future__ import annotations

import logging
import operator
import queue
import shutil
import subprocess
import time
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from celljury.core.errors import InputError
from celljury.core.parallel import cores, in_threads
from celljury.core.progress import Progress, curve_point, silent
from celljury.core.version import __version__
from celljury.study.settings import SETTINGS_FILE, SlurmSettings

if TYPE_CHECKING:
    from distributed import Client, Future

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_S = 10
_RELAY_EVERY_S = 0.5
_ASK_SLURM_EVERY_S = 30
_GO_ON = "run the command again; finished work is kept."
_CANNOT_IMPORT = "The cluster cannot import celljury."
_INSTALL = f"Install celljury {__version__} for the scheduler and for every worker."
_CURRENT: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


@contextmanager
def on_cluster(
    scheduler: str | None, slurm: SlurmSettings | None = None, records: Path = Path()
) -> Iterator[None]:
    """Send the block's tasks to a running scheduler, or else to SLURM jobs whose logs go to `records`.

    With neither, tasks run where they did before. Nothing is contacted or submitted until there is a task.
    """
    with ExitStack() as stack:
        if scheduler is not None or slurm is not None:
            cluster = Cluster(scheduler, None if scheduler else slurm, records.absolute(), stack)
            stack.callback(_CURRENT.reset, _CURRENT.set(cluster))
        yield


def current_cluster() -> Cluster | None:
    return _CURRENT.get()


def task_slots() -> int:
    """How many tasks can run at a time."""
    cluster = current_cluster()
    return cores() if cluster is None else cluster.slots


@contextmanager
def tasks(
    work: Callable[[Item], Result], items: Sequence[Item], progress: Progress, threads: int | None = None
) -> Iterator[Iterator[tuple[Item, Result]]]:
    """Each item with its result, in any order. Leaving the block gives up the tasks that are left.

    `work` must be safe to repeat, since the tasks of a lost worker run again. `threads` is for this machine.
    """
    cluster = current_cluster()
    results = (
        cluster.results(work, items, progress)
        if cluster and items
        else in_threads(lambda item: (item, work(item)), items, threads)
    )
    with closing(results):
        yield results


@dataclass(eq=False)
class Relay:
    """A task's stand-in for `Progress`. It reports to the client, and stops a task that was given up."""

    topic: str
    sent_at: float = 0

    def __call__(self, task: str, done: int, total: int) -> None:
        from distributed import get_worker

        if done == total or curve_point(task) or time.time() - self.sent_at > _RELAY_EVERY_S:
            self.sent_at, worker = time.time(), get_worker()
            if worker.state.tasks[worker.get_current_task()].state == "cancelled":
                raise CancelledError
            worker.log_event(self.topic, (task, done, total))


@dataclass(eq=False)
class Cluster:
    address: str | None
    slurm: SlurmSettings | None
    records: Path
    stack: ExitStack
    topic: str = field(default_factory=lambda: f"celljury-{uuid.uuid4().hex}")
    """Names this run's messages and its SLURM jobs."""
    asked_at: float = field(default_factory=time.monotonic)

    @property
    def source(self) -> str:
        return f"{SETTINGS_FILE} [slurm]" if self.slurm else f"scheduler {self.address}"

    @property
    def slots(self) -> int:
        if self.slurm:
            return self.slurm.jobs * self.slurm.cores
        return max(1, sum(self.client.nthreads().values()))

    @cached_property
    def client(self) -> Client:
        if not all(
            map(find_spec, ("distributed", *(["dask_jobqueue", "cryptography"] if self.slurm else [])))
        ):
            raise InputError(
                self.source, "Dask is not installed.", 'In celljury\'s folder, run: pip install ".[cluster]"'
            )
        from distributed import Client

        logging.getLogger("distributed").setLevel(logging.ERROR)
        target = self._submit_jobs(self.slurm) if self.slurm else self.address
        try:
            client = self.stack.enter_context(Client(target, timeout=_CONNECT_S, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(
                self.source,
                f"No Dask scheduler answers there ({error}).",
                "Start one with `dask scheduler`, and give the address that it prints.",
            ) from None
        # A worker that cannot unpickle its task ends, and the task would then wait for ever.
        answers = client.run(import_module, "celljury", on_error="return")
        if any(isinstance(answer, ImportError) for answer in answers.values()):
            raise InputError(self.source, _CANNOT_IMPORT, _INSTALL)
        return client

    def results(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        progress: Progress = silent,
        listen: Progress = silent,
    ) -> Generator[tuple[Item, Result], None, None]:
        """`listen` hears what the tasks tell a `Relay` of this cluster's topic."""
        client, news = self.client, queue.SimpleQueue[Any]()
        client.subscribe_topic(self.topic, lambda event: news.put(tuple(event[1])))
        calls = [partial(_run, __version__, self.records, work, item) for item in items]
        with self._explaining():
            pending = dict(
                zip(client.map(operator.call, calls, key="celljury", pure=False), items, strict=True)
            )
        for future in pending:
            future.add_done_callback(news.put)
        try:
            while pending:
                try:
                    latest: Future | tuple[str, int, int] = news.get(timeout=1)
                except queue.Empty:
                    self._look_for_workers(progress)
                    continue
                if isinstance(latest, tuple):
                    listen(*latest)
                    continue
                with self._explaining():
                    result = latest.result()
                latest.release()
                yield pending.pop(latest), result
        finally:
            for future in pending:
                future.release()

    def _look_for_workers(self, progress: Progress) -> None:
        """Waiting is in vain once SLURM has no job left, running or queued."""
        with self._explaining():
            if self.client.status != "running" or self.client.nthreads():
                return
        progress("Waiting for workers", 0, 1)
        if self.slurm and time.monotonic() - self.asked_at > _ASK_SLURM_EVERY_S:
            self.asked_at = time.monotonic()
            queued = subprocess.run(["squeue", "--noheader", f"--name={self.topic}"], capture_output=True)
            if not queued.returncode and not queued.stdout.strip():
                raise InputError(
                    self.source,
                    f"All jobs have ended; their logs are in {self.records / 'slurm'}.",
                    f"If they reached their time limit, raise `walltime` or just {_GO_ON}",
                )

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError

        try:
            yield
        except KilledWorker:
            cause = "One task ended several workers in a row, most likely for want of memory or time."
            raise InputError(self.source, cause, f"Give the workers more, and {_GO_ON}") from None
        except (CancelledError, ClosedClientError, CommClosedError):
            raise InputError(self.source, "The scheduler was lost.", f"Start it, and {_GO_ON}") from None
        except (ModuleNotFoundError, RuntimeError) as error:
            if "No module named 'celljury" not in f"{error} {error.__cause__}" and (
                "deserialization of the task graph" not in str(error)
            ):
                raise
            raise InputError(self.source, _CANNOT_IMPORT, _INSTALL) from None

    def _submit_jobs(self, slurm: SlurmSettings) -> Any:
        from dask_jobqueue import SLURMCluster
        from distributed import Status

        if not shutil.which("sbatch"):
            raise InputError(
                self.source,
                "This machine has no `sbatch`.",
                "Run the command on a node of the cluster, or remove the section.",
            )

        async def submit_first() -> None:
            """`scale` submits in the background, where a refusal would only be logged."""
            jobs.worker_spec.update(jobs.new_worker_spec())
            try:
                await jobs
            except RuntimeError:
                for job in jobs.workers.values():
                    job.status = Status.failed  # or else the cluster refuses to close
                raise

        try:
            jobs = SLURMCluster(
                job_name=self.topic,
                cores=slurm.cores,
                processes=slurm.cores,
                memory=f"{slurm.memory_gb or 4 * slurm.cores}GiB",
                walltime=slurm.walltime,
                queue=slurm.partition,
                account=slurm.account,
                interface=slurm.interface,
                job_extra_directives=list(slurm.options),
                log_directory=str(self.records / "slurm"),
                # Whoever reaches a scheduler can run code as its user, so workers must show a certificate.
                security=True,
                shared_temp_directory=str(self.records),
                scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            )
            self.stack.callback(jobs.close)
            jobs.sync(submit_first)
        except (RuntimeError, ValueError) as error:
            detail = str(error).rpartition("stderr:")[2].strip()
            raise InputError(
                self.source, f"No job could be started ({detail}).", "Correct the section."
            ) from None
        jobs.scale(jobs=slurm.jobs)
        return jobs


def _run(version: str, records: Path, work: Callable[[Item], Result], item: Item) -> Result:
    if version != __version__:
        raise InputError(
            "cluster",
            f"A worker has celljury {__version__}.",
            f"Install celljury {version} for every worker.",
        )
    if not records.exists():
        raise InputError(
            records.parent,
            "A worker does not see this folder.",
            "Keep images and results on a file system that all workers have, under the same path.",
        )
    return work(item)
