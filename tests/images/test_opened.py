import numpy as np
import psutil
import tifffile

from celljury.core.parallel import cores, in_threads
from celljury.images import find_images, keeping_open, open_channel, opened


def test_a_file_of_scenes_is_opened_once_per_thread_and_closed_at_the_end(tmp_path, monkeypatch):
    path, scenes = (
        tmp_path / "plate.ome.tif",
        np.random.default_rng(0).integers(0, 999, (40, 32, 48), np.uint16),
    )
    with tifffile.TiffWriter(path, ome=True) as file:
        for number, pixels in enumerate(scenes, 1):
            file.write(pixels, compression="zlib", metadata={"PhysicalSizeX": number})
    openings, open_scenes = [], opened.open_scenes
    monkeypatch.setattr(opened, "open_scenes", lambda *args: openings.append(args) or open_scenes(*args))

    def read(ref):
        with open_channel(ref) as channel:
            return channel.read(), channel.pixel_size_um

    with keeping_open():
        pixels, sizes = zip(*in_threads(read, find_images(path).images), strict=True)
    assert np.array_equal(pixels, scenes)
    assert list(sizes) == list(range(1, 41))
    assert len(openings) <= cores()
    assert str(path) not in [file.path for file in psutil.Process().open_files()]
