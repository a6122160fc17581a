import numpy as np
import pytest
from numpy.testing import assert_array_equal

from celljury.core.box import Box
from celljury.images import describe, find_images, open_channel
from tests.images.helpers import noise, read

czi = pytest.importorskip("pylibCZIrw.czi")


def test_each_scene_is_stitched_from_its_own_tiles(tmp_path):
    path, pixels = tmp_path / "a.czi", noise(2, 2, 3, 20, 60)
    with czi.create_czi(str(path)) as file:
        for scene, c, z in np.ndindex(2, 2, 3):
            for left in (0, 25):
                tile = pixels[scene, c, z, :, left : left + 35, None].copy()
                file.write(tile, (left - 500, 10 * scene), {"C": c, "Z": z}, scene=scene)
        file.write_metadata(channel_names={0: "DAPI", 1: "cFOS"}, scale_x=5e-7, scale_y=5e-7)
    for ref, expected in zip(find_images(path).images, pixels, strict=True):
        assert describe(ref).pixel_size_um == 0.5
        with open_channel(ref, "cFOS") as channel:
            assert_array_equal(channel.read(Box(2, 10, 15, 50)), expected[1, :, 2:15, 10:50].max(axis=0))


def test_colours_are_stored_blue_first(tmp_path):
    path, pixels = tmp_path / "a.czi", noise(8, 9, 3, dtype=np.uint8)
    with czi.create_czi(str(path)) as file:
        file.write(pixels)
    assert_array_equal(read(path, "red"), pixels[..., 2])


def test_a_subset_keeps_the_plane_numbers_of_the_file_it_came_from(tmp_path):
    path, pixels = tmp_path / "a.czi", noise(2, 8, 9)
    with czi.create_czi(str(path)) as file:
        for z, plane in enumerate(pixels, 5):
            file.write(plane[..., None], plane={"Z": z, "C": 1})
    assert_array_equal(read(path), pixels.max(axis=0))
