"""Opening PNG, JPEG and BMP files, as images or as masks."""

from __future__ import annotations

from io import BufferedReader

from PIL import BmpImagePlugin, ImageFile, JpegImagePlugin, PngImagePlugin

_OPENERS = {b"\xff\xd8": JpegImagePlugin.JpegImageFile, b"BM": BmpImagePlugin.BmpImageFile}


def open_picture(file: BufferedReader) -> ImageFile.ImageFile:
    """Read the header. `Image.open` would apply Pillow's own size limit, which is below that of a slide."""
    return _OPENERS.get(file.peek(2)[:2], PngImagePlugin.PngImageFile)(file)
