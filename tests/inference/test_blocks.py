from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from celljury.core.box import Box, tiles
from celljury.inference.blocks import FOUND, INTENSITY, Search, merge, scan
from celljury.inference.ensemble import Ensemble
from celljury.inference.glass import tissue_boxes
from celljury.inference.levels import Levels
from celljury.models.store import load_model
from celljury.simulate.tissue import Nucleus, outline
from tests.slides import PIXEL_SIZE_UM, glass, tissue


@pytest.fixture(scope="module")
def ensemble(model_folder):
    return Ensemble.of(load_model(model_folder))


def assert_blocks_equal_whole(ensemble, pixels, levels, block_px, size_um=None):
    """Returns the number of cells, and of blocks that were skipped."""
    search = Search(ensemble, "slide", pixels.shape, levels, size_um, variants=True)
    scans = [scan(search, lambda box: pixels[box.slices], block) for block in tiles(pixels.shape, block_px)]
    merged, whole = (
        merge(search, [own for own, _ in scans]),
        ensemble.find(pixels, size_um, levels=levels, variants=True),
    )
    expected = {FOUND: whole.cells} | whole.variants
    assert list(merged) == list(expected)
    for name, cells in expected.items():
        labels = cells.labels()
        assert_array_equal(merged[name].cells.labels(), labels, name)
        assert_array_equal(merged[name].sums[INTENSITY], np.bincount(labels.ravel(), pixels.ravel())[1:])
    return len(whole.cells), sum(detection is None for _, detection in scans)


def thresholding(ensemble, kind):
    """Members that mark what is bright, so that objects take any size and shape that an image has."""

    def member(cut):
        return lambda image: (
            np.stack([(image - at) * 300 + 128 for at in (cut, 0.9)]).clip(0, 255).astype(np.uint8)
        )

    plan = ensemble.plan.model_copy(update={"kind": kind, "min_area_px": 12})
    return replace(ensemble, plan=plan, runners=[member(0.2), member(0.4)])


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10_000),
    kind=st.sampled_from(["cells", "area"]),
    shape=st.tuples(st.integers(20, 90), st.integers(20, 90)),
    block_px=st.integers(7, 70),
    grain_px=st.sampled_from([3, 6, 20]),
    offset=st.sampled_from([-60, 0, 80]),
)
def test_any_block_size_gives_the_objects_of_the_whole(
    ensemble, seed, kind, shape, block_px, grain_px, offset
):
    coarse = np.random.default_rng(seed).normal(1000 + offset, 100, [side // grain_px + 2 for side in shape])
    pixels = cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC).astype(np.uint16)
    assert_blocks_equal_whole(thresholding(ensemble, kind), pixels, Levels(1000, 10), block_px)


@pytest.mark.parametrize("kind", ["cells", "area"])
def test_a_flat_object_that_fills_whole_blocks_is_one_object(ensemble, kind):
    pixels = np.full((300, 300), 900, np.uint16)
    cv2.circle(pixels, (150, 150), 140, (1300,), -1)
    assert assert_blocks_equal_whole(thresholding(ensemble, kind), pixels, Levels(1000, 10), 40)[0] == 1


@settings(max_examples=8)
@given(seed=st.integers(0, 100), block_px=st.integers(50, 200), scale=st.sampled_from([1, 1, 0.75, 1.5]))
def test_a_trained_ensemble_finds_the_same_cells_in_blocks(ensemble, seed, block_px, scale):
    pixels = cv2.resize(tissue((170, 230), 70, seed), None, fx=scale, fy=scale)
    size_um = PIXEL_SIZE_UM / scale
    levels = ensemble.levels([pixels], size_um)
    assert assert_blocks_equal_whole(ensemble, pixels, levels, block_px, size_um)[0] > 15


@pytest.mark.parametrize("background", [0, 110, 420])
def test_glass_is_skipped_but_not_the_faintest_cell_on_it(ensemble, background):
    levels, shape = ensemble.levels([tissue((256, 256), 10)], PIXEL_SIZE_UM), (100, 1400)
    pixels = glass(shape, level=background, noise=8 * (background > 0))
    for column, units in zip(range(300, 1400, 200), (1, 1.5, 2, 3, 6, 60), strict=True):
        pixels[outline([Nucleus(50, column, 7, 7, 0, 1)], shape) > 0] += round(units * levels.roughness)
    found, skipped = assert_blocks_equal_whole(ensemble, pixels, levels, 100, PIXEL_SIZE_UM)
    assert found >= 1
    assert skipped >= 3


@pytest.mark.parametrize("noise", [0, 8])
def test_levels_are_measured_on_a_small_section_and_not_on_its_glass(noise):
    section, where, bare = (
        tissue((1024, 1024), 100),
        Box(5120, 1024, 6144, 2048),
        glass((512, 512), noise=noise),
    )

    def read(box):
        return section[box.relative_to(where).slices] if box.within(where) == box else bare

    boxes = tissue_boxes(read, (8192, 8192))
    assert len(boxes) == 4
    assert all(box.within(where) == box for box in boxes)


@pytest.mark.parametrize("coarseness", [0.125, 0.3, 0.55, 1, 1.7, 4])
def test_no_peak_beyond_the_decoding_reach_changes_a_cell(ensemble, coarseness):
    size_um = ensemble.plan.pixel_size_um * coarseness
    ensemble = replace(ensemble, plan=ensemble.plan.model_copy(update={"min_area_px": 0}))

    def is_in_a_cell(distance_px):
        """A faint stretch is the edge of a cell only while a peak is near."""
        maps = np.zeros((1, 2, 1, 200), np.uint8)
        maps[0, 0, 0, : distance_px + 1] = 110
        maps[0, 0, 0, distance_px] = 200
        return ensemble.detect(maps, size_um).cells.labels()[0, 0] > 0

    assert is_in_a_cell(1)
    assert not is_in_a_cell(ensemble.decoding_reach_px(size_um) + 1)
