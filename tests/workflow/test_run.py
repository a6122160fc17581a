import errno
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile

import celljury
from celljury.annotations import Outlines, write_geojson
from celljury.cli import main
from celljury.core.files import file_hash
from celljury.images.write import write_image
from celljury.simulate.experiment import PIXEL_SIZE_UM
from celljury.study.history import read_history
from tests.scenes import discs, section
from tests.workflow.studies import SMALL, edit_sheet, frozen, simulated


def run(folder, **options):
    """The result, and the tasks that were worked on."""
    tasks = set()
    return celljury.run_study(folder, progress=lambda task, *_: tasks.add(task), **options), tasks


def table(folder, name):
    return pd.read_csv(folder / "results" / name)


def report(folder):
    return (folder / "results" / "report.html").read_text(encoding="utf-8")


def inputs(folder):
    return {
        path: file_hash(path) for path in folder.rglob("*") if path.is_file() and "results" not in path.parts
    }


@pytest.fixture(scope="module")
def finished(tmp_path_factory, model_folder):
    folder = simulated(tmp_path_factory.mktemp("finished"), f"start = '{model_folder}'\nsteps = 10")
    before = inputs(folder)
    assert celljury.run_study(folder).sound
    assert inputs(folder) == before
    return folder


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "moved")


def test_the_effect_is_found_without_the_training_images(finished):
    truth = pd.read_csv(finished / "simulated-truth.csv")
    means = np.log(truth[~truth["annotated"]].set_index("condition")["count"]).groupby("condition").mean()
    row = table(finished, "statistics/comparisons.csv").iloc[0]
    assert (row["group_1"], row["n_1"], row["n_2"]) == ("home cage", 4, 4)
    assert row["fold_change"] == pytest.approx(np.exp(means["trained"] - means["home cage"]), rel=0.15)
    assert set(table(finished, "statistics/image_values.csv")["image"]) == set(
        truth[~truth["annotated"]]["image"]
    )
    assert "training images stay out of the statistics" in report(finished)


def test_the_report_needs_no_network_and_names_no_path_of_the_machine(finished):
    assert not re.findall(r'(?:src|href)="(?:https?:)?//', report(finished))
    assert str(finished) not in report(finished)


def test_intensities_are_the_files_own(finished):
    cell = table(finished, "cells.csv").iloc[0]
    labels = tifffile.imread(finished / "results" / "markers" / "cFOS" / "labels" / f"{cell['image']}.tif")
    assert cell["mean_intensity"] == pytest.approx(
        tifffile.imread(finished / "images" / f"{cell['image']}.tif")[labels == cell["cell"]].mean()
    )


def test_a_moved_study_is_not_computed_again(study):
    result, tasks = run(study)
    assert not tasks
    assert result.report == study / "results" / "report.html"


def test_a_changed_image_is_counted_again_without_training(study):
    tifffile.imwrite(study / "images" / "mouse-08_section-1.tif", section(shape=(384, 384), count=0)[0])
    assert "Training" not in run(study)[1]
    assert table(study, "images.csv").set_index("image").at["mouse-08_section-1", "count"] == 0


def test_every_ensemble_stays_on_record(study):
    (study / "study.toml").write_text("seed = 1\n" + (study / "study.toml").read_text())
    assert "Training" in run(study)[1]
    assert [(entry.seed, bool(entry.findings)) for entry in read_history(study / "results")] == [
        (0, True),
        (1, True),
    ]
    assert "counted with 2 ensembles" in report(study)


def test_an_unreadable_image_holds_back_the_statistics_until_it_is_excluded(study):
    path = study / "images" / "mouse-08_section-1.tif"
    path.write_bytes(path.read_bytes()[:5000])
    result = celljury.run_study(study)
    assert not result.sound
    assert "mouse-08_section-1" in result.withheld[0]
    assert not (study / "results" / "statistics").exists()
    assert table(study, "images.csv")["image"].nunique() == 11
    edit_sheet(
        study, lambda sheet: sheet.assign(exclude=np.where(sheet["image"] == path.stem, "damaged file", ""))
    )
    assert celljury.run_study(study).sound
    assert table(study, "statistics/comparisons.csv").at[0, "n_2"] == 3


def test_a_study_without_groups_gives_counts_and_a_report(tmp_path, model_folder):
    (frozen(tmp_path, model_folder) / "samples.csv").unlink()
    result = celljury.run_study(tmp_path)
    assert result.sound
    assert result.findings == result.withheld == []
    assert len(table(tmp_path, "images.csv")) == 12


def test_without_validation_statistics_are_withheld_or_marked_everywhere(tmp_path, model_folder):
    shutil.rmtree(frozen(tmp_path, model_folder) / "annotations")
    result = celljury.run_study(tmp_path)
    assert not result.sound
    assert "outline at least five images" in result.withheld[0]
    assert "What to annotate next" in report(tmp_path)
    assert not (tmp_path / "results" / "statistics").exists()
    assert celljury.run_study(tmp_path, unvalidated=True).findings
    outputs = [
        path
        for pattern in ("*.csv", "*.html", "statistics/*.csv", "statistics/*.txt", "**/*.svg")
        for path in (tmp_path / "results").glob(pattern)
    ]
    assert len(outputs) > 10
    assert all("NOT VALIDATED" in path.read_text(encoding="utf-8") for path in outputs)


def test_users_text_stays_text(study):
    edit_sheet(
        study, lambda sheet: sheet.replace({"trained": "<script>alert(1)</script>", "mouse-01": "=1+1"})
    )
    celljury.run_study(study)
    assert "<script>" not in report(study)
    assert "&lt;script&gt;" in report(study)
    assert ",=1+1" not in (study / "results" / "images.csv").read_text()


def test_regions_and_manual_counts(study):
    halves = 1 + (np.indices((384, 384))[1] >= 192)
    for path in (study / "images").iterdir():
        write_geojson(
            study / "regions" / f"{path.stem}.geojson", Outlines.from_labels(halves, ["left", "right"])
        )
    whole = table(study, "images.csv").set_index("image")["count"]
    edit_sheet(study, lambda sheet: sheet.assign(manual_count=sheet["image"].map(whole)))
    celljury.run_study(study)
    assert table(study, "images.csv").groupby("image")["count"].sum().to_dict() == whole.to_dict()
    compared = table(study, "statistics/comparisons.csv")
    assert {
        ("left", "count_per_area"),
        ("right", "count_per_area"),
        ("whole image", "manual_count_per_area"),
    } <= set(zip(compared["region"], compared["measure"], strict=True))


def test_an_ignored_area_is_left_out_of_the_count_and_of_the_area(study):
    before, cells = table(study, "images.csv").set_index("image"), table(study, "cells.csv")
    name = before.index[~before["trained_on"]][0]
    fold = np.zeros((SMALL.side_px,) * 2, np.uint8)
    fold[:150] = 255
    (study / "ignore").mkdir()
    cv2.imwrite(study / "ignore" / f"{name}.png", fold)
    assert "Training" not in run(study)[1]
    after = table(study, "images.csv").set_index("image")
    below = cells.query("image == @name and y_px >= 150")
    assert after.at[name, "count"] == len(below) < before.at[name, "count"]
    assert after.at[name, "region_area_px"] == (fold == 0).sum()
    assert after.at[name, "mean_intensity"] == pytest.approx(below["mean_intensity"].mean())
    assert after.drop(name).equals(before.drop(name))
    assert "areas marked as unusable" in report(study)

    (study / "ignore" / f"{name}.png").rename(study / "ignore" / "misnamed.png")
    with pytest.raises(celljury.InputError, match=r"misnamed\.png: No image has this name"):
        run(study)


@pytest.mark.parametrize("own_batch", [False, True])
def test_intensities_of_different_bit_depths_are_compared_only_between_batches(study, own_batch):
    before = table(study, "images.csv")
    fresh = before[~before["trained_on"]]
    names = fresh.groupby("condition")["image"].head(2)
    for name in names:
        path = study / "images" / f"{name}.tif"
        write_image(path, (tifffile.imread(path) // 16).astype(np.uint8), PIXEL_SIZE_UM)
    if own_batch:
        edit_sheet(
            study, lambda rows: rows.assign(batch=rows["image"].isin(names).map({True: "a", False: "b"}))
        )
    result = run(study)[0]
    assert ("mean_intensity" in set(table(study, "statistics/comparisons.csv")["measure"])) == own_batch
    assert ("intensities are not compared" in " ".join(result.notes)) != own_batch
    assert table(study, "images.csv")["mean_intensity"].notna().all()


def test_the_single_steps_reach_the_conclusion_of_the_run(finished, tmp_path):
    """Both leave out the images that trained the model."""
    celljury.predict(finished / "results/markers/cFOS/model", finished / "images", tmp_path / "cells")
    celljury.measure_cells(
        finished / "images", tmp_path / "cells", tmp_path / "measured", samples=finished / "samples.csv"
    )
    expected = table(finished, "statistics/comparisons.csv")
    for source in (finished / "results", tmp_path / "measured"):
        analysis = celljury.compare_groups(source / "images.csv", tmp_path / "stats", control="home cage")
        assert list(analysis.comparisons["p"]) == pytest.approx(list(expected["p"]))
        assert "trained the model" in analysis.notes[0]


def test_a_result_that_cannot_be_removed_stops_the_run(study, monkeypatch, capsys):
    """As on Windows while Excel shows the comparisons, which would otherwise outlive their model."""
    held, unlink = study / "results/statistics/comparisons.csv", os.unlink

    def refusing(path, **options):
        if Path(path).name == held.name:
            raise PermissionError(errno.EACCES, "Used by another process", str(held))
        unlink(path, **options)

    shutil.rmtree(study / "annotations/cFOS/simulated-wide")
    monkeypatch.setattr(os, "unlink", refusing)
    assert main(["run", str(study)]) == 2
    assert re.search(r"statistics.* close it there", capsys.readouterr().err)
    assert not (study / "results/report.html").exists()


def test_two_markers_and_a_learnt_area(tmp_path, model_folder):
    random, band = np.random.default_rng(0), np.abs(np.indices((256, 256))[0] - 100) < 60
    nuclei = discs((256, 256), (80, 60, 6), (100, 180, 6), (220, 60, 6))
    somata = discs((256, 256), (80, 60, 9), (120, 120, 9))
    (tmp_path / "images").mkdir()
    (tmp_path / "annotations" / "NeuN" / "rater").mkdir(parents=True)
    for name in "abc":
        channels = [
            cv2.GaussianBlur(100.0 + 90 * (labels > 0), (0, 0), 1) + random.normal(0, 12, band.shape)
            for labels in (nuclei, somata, band)
        ]
        tifffile.imwrite(
            tmp_path / "images" / f"{name}.tif", np.uint16(channels), imagej=True, metadata={"axes": "CYX"}
        )
        tifffile.imwrite(tmp_path / "annotations" / "NeuN" / "rater" / f"{name}.tif", band.astype(np.uint8))
    (tmp_path / "study.toml").write_text(
        f"[markers.cFOS]\nchannel = 1\nmodel = '{model_folder}'\n[markers.Parv]\nchannel "
        f"= 2\nmodel = '{model_folder}'\n"
        "[markers.NeuN]\nchannel = 3\nkind = 'area'\nsteps = 100\n"
    )
    assert celljury.run_study(tmp_path).verdicts["NeuN"].validated
    rows = table(tmp_path, "images.csv").query("image == 'a'").set_index("marker")
    assert set(rows["region"]) == {"NeuN"}
    assert rows.at["cFOS", "region_area_px"] == pytest.approx(band.sum(), rel=0.1)
    assert (
        rows.at["cFOS", "count"],
        rows.at["Parv", "count"],
        rows.at["cFOS in Parv", "positive_fraction"],
    ) == (2, 2, 0.5)


def test_reliability_carries_every_model_to_the_conclusions_and_resumes(tmp_path, model_folder):
    simulated(tmp_path, f"start = '{model_folder}'\nsteps = 2", replace(SMALL, side_px=256))
    for rater in ("wide", "middling"):
        shutil.rmtree(tmp_path / "annotations" / "cFOS" / f"simulated-{rater}")
    result = celljury.study_reliability(tmp_path, ensembles=2)
    effects = result.tables["effects"].query("measure == 'count_per_area'")
    assert effects["strategy"].value_counts().to_dict() == {
        "expert models": 6,
        "consensus models": 6,
        "consensus ensembles": 2,
    }
    assert (effects["fold_change"] > 1.5).all()
    assert len(read_history(tmp_path / "results")) == 4
    tasks = set()
    assert (
        celljury.study_reliability(tmp_path, ensembles=2, progress=lambda task, *_: tasks.add(task)).summary
        == result.summary
    )
    assert not any("Training" in task for task in tasks)
