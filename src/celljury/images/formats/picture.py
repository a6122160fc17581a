"""PNG, JPEG and BMP. Their resolution is a printer's, so the pixel size stays unknown."""

from __future__ import annotations

from contextlib import ExitStack
from functools import cache
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image

from celljury.core.pictures import open_picture
from celljury.images.scene import Scene

_PNG_DEPTH_AT, _PNG_COLOUR_TYPE_AT, _PNG_GREY_ALPHA = 24, 25, 4
_LUT_STEP = 8


def scenes(path: Path, stack: ExitStack) -> list[Scene]:
    file = stack.enter_context(path.open("rb"))
    head = file.read(_PNG_COLOUR_TYPE_AT + 1)
    file.seek(0)
    picture = open_picture(file)
    deep = picture.format == "PNG" and head[_PNG_DEPTH_AT] == 16
    grey_with_alpha = picture.format == "PNG" and head[_PNG_COLOUR_TYPE_AT] == _PNG_GREY_ALPHA
    to_colour = picture.mode == "CMYK" or (picture.mode == "P" and not _is_lookup_table(picture))
    samples = 3 if to_colour or (len(picture.getbands()) > 2 and not grey_with_alpha) else 1

    @cache
    def pixels() -> np.ndarray:
        if picture.format == "PNG" and picture.mode not in ("P", "1"):  # Pillow cuts colours to 8 bits.
            values = imagecodecs.png_decode(path.read_bytes())
        else:
            picture.info.pop("transparency", None)
            values = np.asarray(picture.convert("RGB") if to_colour else picture)
        return np.atleast_3d(values)[..., :samples]

    frames = getattr(picture, "n_frames", 1)
    return [
        Scene(
            axes="TYXS",
            shape=(frames, picture.height, picture.width, samples),
            dtype=np.dtype(np.uint16 if deep else np.uint8),
            read=lambda index: pixels()[index[1:]].copy(),
        )
    ]


def _is_lookup_table(picture: Image.Image) -> bool:
    """Whether a palette tints stored intensities. A palette made to save space is short or in no order."""
    assert picture.palette is not None
    layout, entries = picture.palette.getdata()
    colours = np.frombuffer(bytes(entries), np.uint8).reshape(-1, len(layout)).astype(int)
    return len(colours) == 256 and np.median(np.abs(np.diff(colours, axis=0)).max(axis=1)) <= _LUT_STEP
