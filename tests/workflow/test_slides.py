import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
import tifffile
import yaozarrs
import zarr
from numpy.testing import assert_array_equal
from PIL import Image

import celljury
from celljury.annotations import read_labels, write_geojson
from celljury.core.errors import InputError
from celljury.images import pyramid
from celljury.workflow import consensus, export, jobs, labelled, slides
from tests.slides import PIXEL_SIZE_UM, contents, save, tissue

SHAPE = (300, 410)


@pytest.fixture
def small_slides(monkeypatch):
    """Treat as a slide whatever is larger than a thumbnail."""
    for module, name, value in (
        (jobs, "MAX_BLOCK_PX", 100_000),
        (jobs, "SLIDE_PX", 100_000),
        (consensus, "SLIDE_PX", 100_000),
        (labelled, "SLIDE_PX", 100_000),
        (labelled, "_WINDOW_PX", 150),
        (slides, "_BLOCK_PX", 160),
        (pyramid, "_CHUNK_PX", 128),
    ):
        monkeypatch.setattr(module, name, value)


@pytest.fixture(scope="module")
def whole(model_folder, tmp_path_factory):
    """An image, and its results as an ordinary image."""
    folder = tmp_path_factory.mktemp("whole")
    save(folder / "images" / "slide.ome.tif", tissue(SHAPE, 150))
    celljury.predict(model_folder, folder / "images", folder / "out", export=["rois", "geojson"])
    return folder


def square(name, top, left, side):
    ring = [[left, top], [left + side, top], [left + side, top + side], [left, top + side], [left, top]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "geometry": geometry, "properties": {"name": name, "objectType": "annotation"}}


def test_a_slide_gives_a_valid_pyramid_and_the_results_of_the_whole(
    whole, model_folder, small_slides, tmp_path
):
    celljury.predict(model_folder, whole / "images", tmp_path, export=["rois", "geojson"])
    for name in ("cells.csv", "rois/slide.zip", "geojson/slide.geojson"):
        assert (tmp_path / name).read_bytes() == (whole / "out" / name).read_bytes()
    for kind in ("labels", "disagreement"):
        path, expected = (
            tmp_path / kind / "slide.ome.zarr",
            tifffile.imread(whole / "out" / kind / "slide.tif"),
        )
        yaozarrs.validate_zarr_store(str(path))
        group = zarr.open_group(path, mode="r")
        datasets = group.attrs["multiscales"][0]["datasets"]
        assert len(datasets) == 3
        for level, dataset in enumerate(datasets):
            assert_array_equal(group[dataset["path"]][:], expected[:: 2**level, :: 2**level])
            assert dataset["coordinateTransformations"][0]["scale"] == [PIXEL_SIZE_UM * 2**level] * 2
    with zipfile.ZipFile(tmp_path / "rois" / "slide.zip") as rois:
        assert len(rois.namelist()) == len(pd.read_csv(tmp_path / "cells.csv")) > 80
    assert not (tmp_path / ".celljury" / "blocks").exists()


def as_zarr(path, pixels):
    pyramid.write_pyramid(path, pixels.shape, np.uint16, lambda box, _: pixels[box.slices], PIXEL_SIZE_UM)


def as_mosaic(path, pixels):
    with pytest.importorskip("pylibCZIrw.czi").create_czi(str(path)) as file:
        for left in (0, 200):
            file.write(pixels[:, left : left + 210, None].copy(), (left, 0))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("slide.ome.zarr", as_zarr),
        ("slide.czi", as_mosaic),
        ("slide.png", lambda p, v: Image.fromarray(v).save(p)),
    ],
)
def test_other_formats_give_the_same_cells(whole, model_folder, small_slides, tmp_path, name, write):
    write(tmp_path / name, tifffile.imread(whole / "images" / "slide.ome.tif"))
    celljury.predict(model_folder, tmp_path / name, tmp_path / "out", pixel_size_um=PIXEL_SIZE_UM)
    assert (tmp_path / "out" / "cells.csv").read_bytes() == (whole / "out" / "cells.csv").read_bytes()


@pytest.mark.parametrize("stack", ["planes", "3d"])
def test_a_stack_in_blocks_equals_the_whole_and_is_measured_again(model_folder, tmp_path, monkeypatch, stack):
    first = tissue((120, 150), 20)
    image = save(tmp_path / "stack.ome.tif", np.stack([first, first, tissue((120, 150), 20, seed=1)]))
    celljury.predict(model_folder, image, tmp_path / "whole", stack=stack)
    monkeypatch.setattr(jobs, "SLIDE_PX", 1)
    celljury.predict(model_folder, image, tmp_path / "blocks", stack=stack, block_px=80)
    found = pd.read_csv(tmp_path / "blocks" / "cells.csv")
    assert found.equals(pd.read_csv(tmp_path / "whole" / "cells.csv"))
    yaozarrs.validate_zarr_store(str(tmp_path / "blocks" / "labels" / "stack.ome.zarr"))
    again = celljury.measure_cells(image, tmp_path / "blocks", tmp_path / "again", stack=stack).cells
    assert again["mean_intensity"].tolist() == pytest.approx(found["mean_intensity"].tolist())


def test_measure_and_compare_read_the_labels_of_a_slide(whole, model_folder, small_slides, tmp_path):
    celljury.predict(model_folder, whole / "images", tmp_path / "out")
    expected, columns = (
        pd.read_csv(whole / "out" / "cells.csv"),
        ["x_px", "y_px", "area_px", "mean_intensity"],
    )
    store = tmp_path / "out" / "labels" / "slide.ome.zarr"
    for number, labels in enumerate([tmp_path / "out", store, whole / "out", whole / "out" / "geojson"]):
        cells = celljury.measure_cells(whole / "images", labels, tmp_path / str(number)).cells
        pd.testing.assert_frame_equal(cells[columns], expected[columns])
    for other in (whole / "out", whole / "out" / "rois"):
        scores = celljury.compare(tmp_path / "out", other).images.iloc[0]
        assert (scores["count"], scores["f1"], scores["mean_iou"]) == (len(expected), 1, 1)


def test_compare_cuts_by_ignored_areas_and_matches_points(small_slides, tmp_path):
    labels = np.zeros(SHAPE, np.uint16)
    labels[10:20, 145:155], labels[100:110, 10:20], labels[200:210, 10:20] = 3, 7, 9
    as_zarr(tmp_path / "a.ome.zarr", labels)
    (tmp_path / "ignore.geojson").write_text(json.dumps(square("", 190, 0, 50)))
    clicks = [[150, 15], [151, 16], [300, 250], [15, 205], [-3, 5]]
    (tmp_path / "b.geojson").write_text(json.dumps({"type": "MultiPoint", "coordinates": clicks}))
    files = [tmp_path / name for name in ("a.ome.zarr", "b.geojson")]
    scores = celljury.compare(*files, ignore=tmp_path / "ignore.geojson").images.iloc[0]
    assert (scores["reference_count"], scores["count"], scores["matched"]) == (2, 3, 1)


def test_a_binary_mask_of_a_slide_has_its_parts_as_cells_and_must_fit(whole, small_slides, tmp_path):
    mask = np.zeros(SHAPE, np.uint8)
    mask[140:160, 140:160] = mask[5:9, 5:9] = 255
    tifffile.imwrite(tmp_path / "mask.tif", mask)
    cells = celljury.measure_cells(whole / "images", tmp_path / "mask.tif", tmp_path / "out").cells
    assert cells["area_px"].tolist() == [16, 400]
    as_zarr(tmp_path / "small.zarr", mask[1:])
    with pytest.raises(InputError, match="410 × 299"):
        celljury.measure_cells(whole / "images", tmp_path / "small.zarr", tmp_path / "other")


def test_the_overlay_of_a_slide_is_shrunk(whole, model_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_OVERLAY_PX", 150)
    monkeypatch.setattr(export, "_WINDOW_PX", 100)
    celljury.predict(model_folder, whole / "images", tmp_path, export=["overlays"])
    with Image.open(tmp_path / "overlays" / "slide.jpg") as picture:
        assert picture.size == (137, 100)
        assert np.ptp(np.asarray(picture), axis=2).max() > 100  # outlines, on grey


def test_a_slide_replaced_by_a_field_leaves_no_pyramid(whole, model_folder, small_slides, tmp_path):
    shutil.copytree(whole / "images", tmp_path / "images")
    celljury.predict(model_folder, tmp_path / "images", tmp_path / "out")
    save(tmp_path / "images" / "slide.ome.tif", tissue((100, 100), 5))
    celljury.predict(model_folder, tmp_path / "images", tmp_path / "out")
    assert set(contents(tmp_path / "out")) == {
        "cells.csv",
        "images.csv",
        "labels/slide.tif",
        "disagreement/slide.tif",
    }


def test_a_slide_with_a_bad_block_is_named_and_the_others_are_kept(model_folder, tmp_path):
    bad = tissue((2200, 100), 5).astype(np.float32)
    bad[-1, -1] = np.nan
    save(tmp_path / "images" / "bad.ome.tif", bad)
    save(tmp_path / "images" / "good.ome.tif", tissue((100, 100), 5))
    result = celljury.predict(model_folder, tmp_path / "images", tmp_path / "out", block_px=1100)
    assert list(result.counts) == ["good"]
    assert "NaN" in result.problems[0].cause


def test_a_study_of_slides_trains_on_windows_and_counts_nested_regions(
    whole, model_folder, small_slides, tmp_path
):
    labels = read_labels(whole / "out" / "labels" / "slide.tif")
    shutil.copytree(whole / "images", tmp_path / "images")
    outlines = tmp_path / "annotations" / "cFOS" / "rater" / "slide.geojson"
    write_geojson(outlines, labels)
    marks = [square("annotated", 20, 30, 120), square("annotated", 170, 250, 120)]
    outlines.write_text(json.dumps(json.loads(outlines.read_text())["features"] + marks))
    boxes = {
        f"{side} {y} {x}": (y, x, side)
        for side in (20, 100)
        for y in range(0, 300, side)
        for x in range(0, 400, side)
    }
    (tmp_path / "regions").mkdir()
    (tmp_path / "regions" / "slide.geojson").write_text(
        json.dumps([square(n, *box) for n, box in boxes.items()])
    )
    (tmp_path / "study.toml").write_text(f"[markers.cFOS]\nstart = '{model_folder}'\nsteps = 1\n")

    report = celljury.run_study(tmp_path).report.read_text(encoding="utf-8")
    cells, rows = (pd.read_csv(tmp_path / "results" / name) for name in ("cells.csv", "images.csv"))
    assert len(cells) > 50
    assert dict(zip(rows["region"], rows["count"], strict=True)) == {
        name: (cells["y_px"].between(y, y + side, "left") & cells["x_px"].between(x, x + side, "left")).sum()
        for name, (y, x, side) in boxes.items()
    }
    assert (tmp_path / "results" / "markers" / "cFOS" / "labels" / "slide.ome.zarr").is_dir()
    assert len(list((tmp_path / "results" / "markers" / "cFOS" / "consensus" / "labels").iterdir())) == 2
    assert "data:image/jpeg" in report
