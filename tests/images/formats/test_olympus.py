import shutil
import struct
import sys

import numpy as np
import tifffile
from numpy.testing import assert_array_equal

from tests.images.helpers import cut, info_of, noise, only, read, refusal


def write_oif(path, pixels):
    channels, planes, rows, columns = pixels.shape
    sections = {
        "ProfileSaveInfo": {"Name": '"a"', "Version": '"1.0"'},
        "Axis Parameter Common": {"AxisOrder": '"XYCZ"'},
        "Reference Image Parameter": {"ValidBitCounts": 12, "WidthConvertValue": 0.5, "WidthUnit": '"um"'},
        "Channel 1 Parameters": {"CH Name": '"CH1"', "DyeName": '"DAPI"'},
        "Channel 2 Parameters": {"CH Name": '"CH2"', "DyeName": '"None"'},
    }
    for i, (axis, n) in enumerate(zip("XYCZ", (columns, rows, channels, planes), strict=True)):
        slot = {"AxisCode": f'"{axis}"', "MaxSize": n, "Interval": 2000, "PixUnit": '"nm"'}
        sections[f"Axis {i} Parameters Common"] = slot
    lines = [
        line
        for name, keys in sections.items()
        for line in (f"[{name}]", *(f"{k}={v}" for k, v in keys.items()))
    ]
    path.write_bytes("\r\n".join([*lines, ""]).encode("utf-16"))
    folder = path.with_name(f"{path.name}.files")
    folder.mkdir()
    for c, z in np.ndindex(channels, planes):
        tifffile.imwrite(folder / f"s_C{c + 1:03}Z{z + 1:03}.tif", pixels[c, z])
    tifffile.imwrite(folder / "s_C001-R001.tif", noise(4, 4))
    return folder


def test_oif_is_one_image_with_its_folder(tmp_path):
    path, pixels = tmp_path / "a [1].oif", noise(2, 3, 8, 9)
    folder = write_oif(path, pixels)
    info = info_of(tmp_path)
    assert only(tmp_path).files == (path, folder)
    assert (info.channels, info.pixel_size_um, info.z_step_um) == (("DAPI", "CH2"), 0.5, 2)
    assert_array_equal(read(path, "CH2", plane=1), pixels[1, 1])
    (folder / "s_C002Z002.tif").unlink()
    assert "5 of its 6 planes" in refusal(path, 1)
    shutil.rmtree(folder)
    assert "which is missing" in refusal(path, 1)


def write_oir(path, pixels):
    """Blocks of metadata, then a name and the pixels of each plane, then an index of the blocks."""
    planes, channels, rows, columns = pixels.shape
    named = "".join(
        f'<channel id="c{c}" order="{c}"><name>CH{c + 1}</name></channel>' for c in range(channels)
    )
    image = (
        f'<lsmimage:image xmlns:lsmimage="l">{named}<length><x>0.5</x><y>0.5</y></length></lsmimage:image>'
    )
    blocks = [(0, f'<?xml version="1.0"?>{image}'.encode())]
    for z in range(planes):
        frame = (
            f'<?xml version="1.0"?><frame><width>{columns}</width><height>{rows}</height><depth>2</depth>'
            f"<bitCounts>12</bitCounts><axisValue><axisType>ZSTACK</axisType><position>{2 * z}</position>"
            "</axisValue></frame>"
        )
        blocks.append((1, frame.encode()))
        for c in range(channels):
            name = f"z{z + 1:03}_0_1_c{c}_0".encode()
            blocks += [(3, struct.pack("<III", 0, 0, len(name)) + name), (4, pixels[z, c].tobytes())]
    stored = [struct.pack("<II", len(content), kind) + content for kind, content in blocks]
    *offsets, end = np.cumsum([96, *map(len, stored)]).tolist()
    index = struct.pack(f"<i{len(offsets)}Q", -1, *offsets)
    header = struct.pack("<16s16xQQ48x", b"OLYMPUSRAWFORMAT", end + len(index), end)
    path.write_bytes(header + b"".join(stored) + index)


def test_oir_is_read_from_python_3_12_on(tmp_path):
    path, pixels = tmp_path / "a.oir", noise(3, 2, 8, 9)
    write_oir(path, pixels)
    if sys.version_info < (3, 12):
        assert "only with Python 3.12 or later" in refusal(path, 1)
        return
    info = info_of(path)
    assert (info.axes, info.channels, info.pixel_size_um, info.z_step_um) == ("ZCYX", ("CH1", "CH2"), 0.5, 2)
    assert_array_equal(read(path, "CH2"), pixels[:, 1].max(axis=0))
    cut(path)
    assert "truncated" in refusal(path, 1)
