"""Files from real instruments, against what their sources state."""

import sys

import nd2
import pytest
import tifffile
from numpy.testing import assert_array_equal

from celljury.images import describe, find_images
from tests.images.helpers import cut, info_of, read, refusal

needs_czi = pytest.mark.skipif(sys.version_info >= (3, 14), reason="pylibCZIrw is not built for this Python")


def marked(*cases):
    return [pytest.param(*case, marks=[needs_czi] if ".czi" in case[0] else []) for case in cases]


@pytest.fixture
def files(shared_data):
    return shared_data / "files"


@pytest.mark.parametrize(
    ("name", "scenes", "axes", "shape", "size_um"),
    marked(
        ("czi/s_1_t_1_c_1_z_1.czi", 1, "YX", (325, 475), 1.08333),
        ("czi/mosaic_test.czi", 1, "YX", (624, 1756), 1.08333),
        ("czi/RGB-multichannel.czi", 1, "CYXS", (7, 81, 147, 3), 2.95849),
        ("czi/xyz__multiple_images.czi", 2, "ZYX", (2, 251, 251), 0.195644),
        ("nd2/example-multichannel.nd2", 1, "CYX", (4, 256, 256), 0.32339),
        ("nd2/example-zstack.nd2", 1, "ZYX", (11, 128, 128), 0.32339),
        ("oib/test.oib", 1, "CYX", (3, 256, 256), 0.177),
        ("imagej_tiff/xyc_16bit__nup_nuclei.tif", 1, "CYX", (2, 420, 476), None),
        ("imagej_tiff/xyzc_8bit_spheres.tif", 1, "ZCYX", (25, 2, 50, 50), 1),
        ("imagej_tiff/xyc_16bit__nuclei_tubulin_crop.tif", 1, "CYX", (2, 156, 163), None),
        ("imagej_tiff/xyc_8bit__cyto_nuclei.tif", 1, "CYX", (2, 254, 182), None),
        ("imagej_tiff/xyz_8bit__mitotic_plate_calibrated.tif", 1, "ZYX", (6, 263, 263), 0.0851964),
        ("imagej_tiff/xy_12bit__saturated_plant.tif", 1, "YX", (512, 512), 2.48592),
        ("imagej_tiff/xy_16bit__scanR_datatype_issue.tif", 1, "YX", (1024, 1344), None),
        ("masks/xy_8bit_binary__two_cells_matlabstyle.tif", 1, "YX", (48, 56), None),
        ("ome_tiff/cells-2c.ome.tif", 1, "CYX", (2, 131, 93), 0.25),
        ("ome_tiff/cells-2z.ome.tif", 1, "ZYX", (2, 131, 93), 0.25),
        ("ome_tiff/cells.ome.tif", 1, "SYX", (3, 131, 93), 0.25),
        ("ome_tiff/multi-channel.ome.tif", 1, "CYX", (3, 167, 439), None),
        ("ome_tiff/multiseries.ome.tiff", 6, "CYX", (4, 5, 5), 0.65),
        ("ome_zarr/image-03.zarr", 1, "ZYX", (2, 100, 100), 1),
        ("ome_zarr/input10.zarr", 1, "CYX", (2, 64, 64), None),  # Its scale of 1 has no unit.
    ),
)
def test_headers(files, name, scenes, axes, shape, size_um):
    infos = [describe(ref) for ref in find_images(files / name).images]
    assert [(info.axes, info.shape, info.problem) for info in infos] == [(axes, shape, None)] * scenes
    assert infos[-1].pixel_size_um == (size_um and pytest.approx(size_um, rel=1e-5))


@pytest.mark.parametrize(
    ("name", "scenes", "cause"),
    [
        ("nd2/example-timelapse.nd2", 1, "time series"),
        ("imagej_tiff/xyt_8bit_polyp.tif", 1, "time series"),
        ("ome_tiff/cells-2t.ome.tif", 1, "time series"),
        ("lif/xz-example.lif", 3, "XZ scan"),
        ("lif/LeicaLASX_wavelength-sweep_example.lif", 3, "wavelength sweep"),
        ("lif/PR2729_frameOrderCombinedScanTypes.lif", 4, "time series"),
    ],
)
def test_what_cannot_be_counted_says_what_it_is(files, name, scenes, cause):
    assert [cause in describe(ref).problem.cause for ref in find_images(files / name).images] == [
        True
    ] * scenes


def test_values_and_names(files):
    assert [read(files / "oib/test.oib", c)[95, 216] for c in (1, 2, 3)] == [820, 50, 436]
    channels, stack = files / "nd2/example-multichannel.nd2", files / "nd2/example-zstack.nd2"
    assert_array_equal(read(channels, "FITC BP"), nd2.imread(channels)[2])
    assert_array_equal(read(stack), nd2.imread(stack).max(axis=0))
    assert info_of(stack).z_step_um == 6
    spheres = files / "imagej_tiff/xyzc_8bit_spheres.tif"
    assert_array_equal(read(spheres, 2), tifffile.imread(spheres)[:, 1].max(axis=0))


@needs_czi
def test_channels_by_name_and_a_colour_of_one_of_them(files):
    assert info_of(files / "czi/mosaic_test.czi").channels == ("EGFP",)
    path = files / "czi/RGB-multichannel.czi"
    assert "'Pol_0:green'" in refusal(path, "Pol_0")
    assert read(path, "Pol_0:green").shape == (81, 147)


@pytest.mark.parametrize(
    "name", marked(["czi/mosaic_test.czi"], ["nd2/example-zstack.nd2"], ["oib/test.oib"])
)
def test_truncated_copies_are_refused(files, tmp_path, name):
    path = tmp_path / (files / name).name
    path.write_bytes((files / name).read_bytes())
    cut(path)
    assert "truncated" in refusal(path, 1)
