import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

import celljury
from tests.workflow.studies import edit_sheet, simulated


@pytest.fixture
def study(tmp_path):
    return simulated(tmp_path, "")


def test_a_sound_study_has_no_problems(study):
    checkup = celljury.check_study(study)
    assert (checkup.problems, checkup.unreadable, checkup.notes, checkup.annotated) == (
        [],
        {},
        [],
        {"cFOS": 4},
    )


def test_every_problem_is_listed_at_once_and_nothing_is_trained(study):
    rater = study / "annotations" / "cFOS" / "simulated-wide"
    tifffile.imwrite(rater / "mouse-01_section-2.tif", np.zeros((9, 9), np.uint8))
    tifffile.imwrite(rater / "nobody.tif", np.zeros((9, 9), np.uint8))
    (study / "images" / "mouse-08_section-1.tif").write_bytes(b"")
    edit_sheet(study, lambda sheet: sheet[1:])
    checkup = celljury.check_study(study)
    text = "\n".join(map(str, checkup.problems))
    assert all(part in text for part in ("mouse-01_section-2.tif", "nobody.tif", "mouse-01_section-1"))
    assert list(checkup.unreadable) == ["mouse-08_section-1"]
    with pytest.raises(celljury.InputError):
        celljury.run_study(study)
    assert not (study / "results").exists()


def test_an_area_to_ignore_that_encloses_nothing_is_refused(study):
    (study / "ignore").mkdir()
    line = {"type": "Feature", "geometry": {"type": "LineString", "coordinates": [[5, 5], [90, 90]]}}
    (study / "ignore" / "mouse-01_section-1.geojson").write_text(json.dumps(line))
    [problem] = celljury.check_study(study).problems
    assert "no outline of an area" in problem.cause


def test_a_noisier_group_is_named(study):
    sheet, random = pd.read_csv(study / "samples.csv"), np.random.default_rng(0)
    for name in sheet["image"][sheet["condition"] == "trained"]:
        [path] = (study / "images").glob(f"{Path(name).stem}.*")
        pixels = tifffile.imread(path)
        noise = random.normal(0, np.diff(pixels.astype(float)).std(), pixels.shape)
        tifffile.imwrite(path, (pixels + noise).clip(0).astype(pixels.dtype))
    assert any("background noise of cFOS differs" in note for note in celljury.check_study(study).notes)


def test_imaging_that_differs_between_the_groups_is_named(study):
    for name in pd.read_csv(study / "samples.csv").query("condition == 'trained'")["image"]:
        stack = np.uint8([tifffile.imread(study / "images" / f"{name}.tif").clip(0, 510) // 2] * 2)
        tifffile.imwrite(
            study / "images" / f"{name}.tif",
            stack,
            imagej=True,
            resolution=(2, 2),
            metadata={"axes": "ZYX", "unit": "um"},
        )
    notes = " ".join(celljury.check_study(study).notes)
    assert all(
        f"{what} differs between the groups" in notes
        for what in ("pixel size", "bit depth", "stack depth", "saturation of cFOS")
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("contrl = 'a'", "Did you mean control"),
        ("[markers.cFOS]\ncontrol = 'a'", "top of the file"),
        ("control = home cage", "not valid TOML"),
        ("format_version = 9", "newer celljury"),
        ("control = 'sham'", "sham"),
        ("[markers.cFOS]\nchannel = 3", "no channel '3'"),
        ("[markers.cFOS]\nmodel = 'nothing'", "no model of this name"),
        ("[markers.Parv]", "neither outlines nor a model"),
    ],
)
def test_wrong_settings(study, settings, message):
    (study / "study.toml").write_text(settings)
    with pytest.raises(celljury.InputError, match=message):
        celljury.run_study(study)


def test_init_drafts_the_sheet_once_there_are_images_and_overwrites_nothing(tmp_path):
    celljury.init_study(tmp_path)
    tifffile.imwrite(tmp_path / "images" / "a.tif", np.zeros((9, 9), np.uint8))
    celljury.init_study(tmp_path)
    assert list(pd.read_csv(tmp_path / "samples.csv")["image"]) == ["a"]
    edit_sheet(tmp_path, lambda sheet: sheet.assign(animal="m1"))
    assert celljury.init_study(tmp_path).created == []
    assert list(pd.read_csv(tmp_path / "samples.csv")["animal"]) == ["m1"]
