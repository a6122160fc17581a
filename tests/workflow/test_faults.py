"""Interrupted runs end like undisturbed ones, and a change recomputes what depends on it and no more."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import celljury
from celljury.core.errors import InputError
from celljury.models.store import Model, load_model, save_model
from celljury.study.ledger import Ledger
from celljury.study.output import claim
from celljury.workflow import counted, jobs, slides
from tests.slides import contents, save, tissue

BLOCK_PX, BLOCKS = 64, 6 + 1 + 1
OPTIONS = {"block_px": BLOCK_PX, "export": ["geojson"]}


@pytest.fixture(scope="module")
def undisturbed(model_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    for seed, (name, shape) in enumerate({"slide": (128, 192), "a": (64, 64), "b": (64, 64)}.items()):
        save(folder / "images" / f"{name}.ome.tif", tissue(shape, shape[0] * shape[1] // 900, seed))
    celljury.predict(model_folder, folder / "images", folder / "out", **OPTIONS)
    return folder


@pytest.fixture
def scanned(monkeypatch):
    """The image of each block that went through the networks."""
    names, real = [], counted.scan_block

    def scan_block(survey, *rest):
        names.append(Path(survey.source).name.partition(".")[0])
        return real(survey, *rest)

    for module in (counted, slides):
        monkeypatch.setattr(module, "scan_block", scan_block)
    return names


@pytest.fixture
def done(undisturbed, tmp_path):
    """A finished run that was moved."""
    return Path(shutil.copytree(undisturbed, tmp_path / "moved"))


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("writes", [2, 8, 14, 20, 24, 28])
def test_a_fault_at_any_write_loses_nothing(undisturbed, model_folder, tmp_path, scanned, fault, writes):
    real, count = Path.replace, iter(range(1000))

    def replace(self, target):
        if next(count) >= writes:
            raise fault
        return real(self, target)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(type(fault)):  # noqa: PT012
        patch.setattr(Path, "replace", replace)
        celljury.predict(model_folder, undisturbed / "images", tmp_path, **OPTIONS)
    expected = contents(undisturbed / "out")
    assert contents(tmp_path).items() <= expected.items()
    scanned.clear()
    celljury.predict(model_folder, undisturbed / "images", tmp_path, **OPTIONS)
    assert contents(tmp_path) == expected
    surveys_and_marker = 4
    assert len(scanned) == min(BLOCKS, max(0, BLOCKS + surveys_and_marker - writes))


def test_a_killed_run_frees_its_folder_and_goes_on_within_the_slide(
    undisturbed, model_folder, tmp_path, scanned
):
    script = f"""
import os, sys, celljury
def die(task, done, total):
    if task == "Finding cells in slides" and done >= 5:
        os._exit(9)
celljury.predict(*sys.argv[1:], **{OPTIONS}, progress=die)
"""
    killed = subprocess.run([sys.executable, "-c", script, model_folder, undisturbed / "images", tmp_path])
    assert killed.returncode == 9
    stored = sorted((tmp_path / ".celljury" / "blocks").glob("*/*.safetensors"))
    stored[0].write_bytes(stored[0].read_bytes()[:-5])  # as after a power cut
    celljury.predict(model_folder, undisturbed / "images", tmp_path, **OPTIONS)
    assert contents(tmp_path) == contents(undisturbed / "out")
    assert len(scanned) == BLOCKS - len(stored) + 1 <= 4


def test_blocks_of_an_earlier_version_of_a_slide_are_not_used(done, undisturbed, model_folder):
    def stop(task, number, total):
        if task == "Finding cells in slides" and number == total:
            raise KeyboardInterrupt

    save(done / "images" / "slide.ome.tif", tissue((128, 192), 30, seed=7))
    with pytest.raises(KeyboardInterrupt):
        celljury.predict(model_folder, done / "images", done / "new", **OPTIONS, progress=stop)
    celljury.predict(model_folder, undisturbed / "images", done / "new", **OPTIONS)
    assert contents(done / "new") == contents(undisturbed / "out")


def test_only_what_changed_is_computed_again(done, model_folder, scanned):
    def computed(model=model_folder, **options):
        scanned.clear()
        celljury.predict(model, done / "images", done / "out", **options)
        return sorted(scanned)

    os.utime(done / "images" / "a.ome.tif")
    assert computed(export=["rois"]) == []
    assert {name.partition("/")[0] for name in contents(done / "out")} == {
        *("labels", "disagreement", "rois", "cells.csv", "images.csv")
    }
    save(done / "images" / "a.ome.tif", tissue((64, 64), 2, seed=9))
    assert computed() == ["a"]
    (done / "out" / "labels" / "b.tif").write_bytes(b"edited")
    assert computed() == ["b"]
    (done / "images" / "slide.ome.tif").unlink()
    assert computed() == []
    assert not any("slide" in name or b"slide" in content for name, content in contents(done / "out").items())
    assert computed(pixel_size_um=0.7) == ["a", "b"]
    model = load_model(model_folder)
    fewer = Model(model.card.model_copy(update={"members": model.card.members[:3]}), model.weights[:3])
    save_model(fewer, done / "model")
    assert computed(done / "model", pixel_size_um=0.7) == ["a", "b"]


def test_exports_follow_the_name_of_the_marker(done, model_folder, scanned):
    model = load_model(model_folder)
    about = model.card.about.model_copy(update={"marker": "Arc"})
    save_model(Model(model.card.model_copy(update={"about": about}), model.weights), done / "model")
    celljury.predict(done / "model", done / "images", done / "out", **OPTIONS)
    assert '"Arc"' in (done / "out" / "geojson" / "slide.geojson").read_text()
    assert scanned == []


def test_a_file_browser_does_not_spoil_a_pyramid_but_a_lost_chunk_does(
    done, model_folder, scanned, monkeypatch
):
    monkeypatch.setattr(jobs, "SLIDE_PX", 10_000)
    celljury.predict(model_folder, done / "images", done / "new")
    store = done / "new" / "labels" / "slide.ome.zarr"
    for spoil, again in ((store / ".DS_Store").touch, []), ((store / "0" / "0" / "0").unlink, ["slide"]):
        spoil()
        scanned.clear()
        celljury.predict(model_folder, done / "images", done / "new")
        assert scanned == again


def test_a_change_within_one_tick_of_the_file_systems_clock_is_seen(tmp_path, monkeypatch):
    path, ledger = tmp_path / "samples.csv", Ledger(tmp_path)
    path.write_text("a")
    status, first = path.stat(), ledger.hash(path)
    path.write_text("b")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "stat", lambda *_, **__: status)
        second = ledger.hash(path)
    assert second != first


def test_a_second_run_is_told_of_the_first(done, model_folder):
    with claim(done / "out", "predict"), pytest.raises(InputError, match="Another run"):
        celljury.predict(model_folder, done / "images", done / "out")


@pytest.mark.parametrize("out", ["images", "images/results", ".", "notes"])
def test_output_overwrites_neither_inputs_nor_other_folders(done, model_folder, out):
    (done / "notes").mkdir()
    (done / "notes" / "cells.csv").write_text("mine")
    before = contents(done)
    with pytest.raises(InputError, match="new or empty folder"):
        celljury.predict(model_folder, done / "images", done / out)
    assert contents(done) == before
