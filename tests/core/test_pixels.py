import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from celljury.core.box import Box, tiles
from celljury.core.pixels import PixelSet

MASKS = arrays(bool, (7, 9))
WHOLE = Box(0, 0, 7, 9)


@given(MASKS)
def test_a_set_answers_as_its_mask_does(mask):
    rows, columns = np.indices(mask.shape).reshape(2, -1)
    for pixels in (PixelSet.from_mask(mask), PixelSet.from_indices(np.flatnonzero(mask), 9)):
        assert pixels.area_px == mask.sum()
        assert np.array_equal(pixels.mask(WHOLE), mask)
        assert np.array_equal(pixels.mask(Box(2, 3, 5, 7)), mask[2:5, 3:7])
        assert np.array_equal(pixels.contains(rows, columns), mask.ravel())


@given(st.lists(MASKS, max_size=3))
def test_union(masks):
    union, expected = (
        PixelSet.union([PixelSet.from_mask(mask) for mask in masks]),
        sum(masks, np.zeros((7, 9))) > 0,
    )
    assert np.array_equal(union.mask(WHOLE), expected)
    assert union.area_px == expected.sum()


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 50))
def test_tiles_cover_each_pixel_once(rows, columns, side):
    covered = np.zeros((rows, columns))
    for box in tiles((rows, columns), side):
        covered[box.slices] += 1
    assert (covered == 1).all()


@given(MASKS, MASKS)
def test_a_set_without_another(mask, other):
    rest = PixelSet.from_mask(mask).without(PixelSet.from_mask(other))
    assert np.array_equal(rest.mask(WHOLE), mask & ~other)
    assert rest.area_px == (mask & ~other).sum()
