"""A real scheduler and real worker processes, all on loopback."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster

import celljury
from celljury.annotations import read_labels
from celljury.core.errors import InputError
from celljury.core.progress import curve_point
from celljury.images import write_labels
from celljury.study.settings import read_settings
from celljury.workflow import cluster
from tests.slides import contents, save, tissue

OPTIONS = {"block_px": 100, "export": ["geojson"]}
LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}


@pytest.fixture(scope="module")
def local(model_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    for number in range(3):
        save(folder / "images" / f"{number}.ome.tif", tissue((150, 200), 25, number))
    celljury.predict(model_folder, folder / "images", folder / "out", **OPTIONS)
    for number in range(2):
        labels = read_labels(folder / "out" / "labels" / f"{number}.tif")
        write_labels(folder / "raters" / "one" / f"{number}.tif", labels)
    return folder


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """A scheduler with two one-thread workers that nothing restarts."""
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as scheduler,
        Client(scheduler, set_as_default=False) as client,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        command += [
            "--host=127.0.0.1",
            "--nthreads=1",
            "--no-nanny",
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
        ]
        workers = [subprocess.Popen(command, cwd=tmp_path_factory.mktemp("worker")) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            yield client
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_workers_give_the_local_results_and_load_the_model_once(
    client, local, model_folder, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(local / "images", "images")
    celljury.predict(model_folder, "images", "out", **OPTIONS, scheduler=client.scheduler.address)
    assert contents(tmp_path / "out") == contents(local / "out")
    loads = client.run(
        lambda: tuple(sys.modules["celljury.workflow.loading"]._stored_ensemble.cache_info())[:2]
    )
    assert [misses for _, misses in loads.values()] == [1, 1]
    assert sum(hits for hits, _ in loads.values()) > 10


def test_a_study_runs_on_workers_and_names_a_bad_image(client, local, model_folder, tmp_path):
    shutil.copytree(local / "images", tmp_path / "images")
    save(tmp_path / "images" / "bad.ome.tif", tissue((64, 64), 1) * float("nan"))
    (tmp_path / "study.toml").write_text(f"[markers.cFOS]\nmodel = '{model_folder}'\n[slurm]\n")
    result = celljury.run_study(tmp_path, scheduler=client.scheduler.address)
    assert [Path(problem.source).name for problem in result.problems] == ["bad.ome.tif"]
    assert contents(tmp_path / "results" / "markers" / "cFOS" / "labels") == contents(
        local / "out" / "labels"
    )


def test_members_trained_on_workers_are_those_trained_here(
    client, local, model_folder, tmp_path, monkeypatch
):
    monkeypatch.setattr("celljury.workflow.members.cores", lambda: 1)
    heard, inputs, options = [], (local / "images", local / "raters"), {"start": model_folder, "steps": 2}
    here = celljury.train(*inputs, tmp_path / "here", **options)
    there = celljury.train(
        *inputs,
        tmp_path / "there",
        **options,
        scheduler=client.scheduler.address,
        progress=lambda *news: heard.append(news),
    )
    assert there.members == here.members
    assert ("Training", 4, 4) in heard
    assert any(curve_point(task) for task, *_ in heard)


def test_a_worker_stops_a_task_that_was_given_up(client, tmp_path):
    def endless(relay):
        while True:
            relay("step", 1, 2)

    def interrupt(*_):
        raise KeyboardInterrupt

    with cluster.on_cluster(client.scheduler.address, records=tmp_path):
        own = cluster.current_cluster()
        with pytest.raises(KeyboardInterrupt):
            list(own.results(endless, [cluster.Relay(own.topic)], listen=interrupt))
    for address in client.nthreads():
        assert client.submit(abs, -1, workers=[address], pure=False).result(timeout=60) == 1


def test_a_worker_that_cannot_see_the_files_is_explained(client, tmp_path):
    with (
        pytest.raises(InputError, match="does not see"),
        cluster.on_cluster(client.scheduler.address, records=tmp_path / "elsewhere"),
        cluster.tasks(abs, [1], print) as results,
    ):
        list(results)


def test_a_worker_without_celljury_is_explained(client, tmp_path):
    victim = list(client.nthreads())[:1]
    client.run(exec, "import sys, celljury as c; sys.kept, sys.modules['celljury'] = c, None", workers=victim)
    try:
        with (
            pytest.raises(InputError, match="cannot import celljury"),
            cluster.on_cluster(client.scheduler.address, records=tmp_path),
            cluster.tasks(abs, [1], print) as results,
        ):
            list(results)
    finally:
        client.run(exec, "import sys; sys.modules['celljury'] = sys.kept", workers=victim)


def test_a_lost_worker_changes_nothing(client, local, model_folder, tmp_path):
    victims = list(client.run(os.getpid).values())[:1]

    def kill(task, done, total):
        if task == "Finding cells in slides" and done >= 2 and victims:
            psutil.Process(victims.pop()).kill()

    celljury.predict(
        model_folder, local / "images", tmp_path, **OPTIONS, scheduler=client.scheduler.address, progress=kill
    )
    assert len(client.nthreads()) == 1
    assert contents(tmp_path).items() >= contents(local / "out").items()


def test_a_scheduler_that_does_not_answer_is_bad_input(local, model_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_S", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler"):
            celljury.predict(
                model_folder, local / "images", tmp_path, scheduler=f"127.0.0.1:{deaf.getsockname()[1]}"
            )


def test_a_lost_scheduler_is_explained(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_S", 1)
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as scheduler,
        pytest.raises(InputError, match="scheduler was lost"),
        cluster.on_cluster(scheduler.scheduler_address, records=tmp_path),
        cluster.tasks(abs, [-1], lambda *_: scheduler.close()) as results,
    ):
        list(results)


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """Settings for a SLURM whose `sbatch` runs each job on this machine, and whose queue is empty.

    It refuses the partition "none", and loses the jobs of "broken".
    """
    if os.name == "nt":
        pytest.skip("SLURM's commands are shell scripts here")
    scripts = {
        "sbatch": f"""grep -q -- '-p none' "$1" && {{ echo 'invalid partition' >&2; exit 1; }}
grep -q -- '-p broken' "$1" && {{ echo 'Submitted batch job 1'; exit 0; }}
cp "$1" '{tmp_path}/job'; set -m; bash '{tmp_path}/job' >'{tmp_path}/log' 2>&1 & echo "Submitted batch job $!\"""",
        "scancel": '[ "$1" = 1 ] || kill -KILL -- "-$1"; exit 0',
        "squeue": "exit 0",
    }
    (tmp_path / "bin").mkdir()
    for name, text in scripts.items():
        (tmp_path / "bin" / name).write_text(f"#!/usr/bin/env bash\n{text}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    loopback = next(
        name for name, own in psutil.net_if_addrs().items() if "127.0.0.1" in [a.address for a in own]
    )

    def settings(partition):
        text = f"jobs = 1\ncores = 1\npartition = '{partition}'\ninterface = '{loopback}'\noptions = ['--qos=low']"
        (tmp_path / "study.toml").write_text(f"[slurm]\n{text}\n")
        return read_settings(tmp_path).slurm

    return settings


def test_slurm_jobs_are_submitted_as_set_and_do_the_tasks(slurm, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_ASK_SLURM_EVERY_S", 600)
    with cluster.on_cluster(None, slurm("short"), tmp_path):
        assert not (tmp_path / "job").exists()
        with cluster.tasks(abs, [-1, -2], lambda *_: None) as results:
            assert dict(results) == {-1: 1, -2: 2}
    script = (tmp_path / "job").read_text()
    for wanted in ("#SBATCH -p short", "#SBATCH --mem=4G", "#SBATCH --qos=low", "tls://127.0.0.1"):
        assert wanted in script


@pytest.mark.parametrize(
    ("partition", "message"), [("none", "invalid partition"), ("broken", "jobs have ended")]
)
def test_jobs_that_are_refused_or_gone_are_explained(slurm, tmp_path, monkeypatch, partition, message):
    monkeypatch.setattr(cluster, "_ASK_SLURM_EVERY_S", 0)
    with (
        pytest.raises(InputError, match=message),
        cluster.on_cluster(None, slurm(partition), tmp_path),
        cluster.tasks(abs, [-1], print) as results,
    ):
        list(results)


@pytest.mark.parametrize(
    ("line", "message"), [("job = 3", "Did you mean jobs"), ('account = "a\\nb"', "slurm.account")]
)
def test_a_wrong_slurm_setting_is_named(tmp_path, line, message):
    (tmp_path / "study.toml").write_text(f"[slurm]\n{line}\n")
    with pytest.raises(InputError, match=message):
        read_settings(tmp_path)
