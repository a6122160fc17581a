"""What a file may claim before it is refused, and what becomes of a file that its reader cannot make out.

Every limit is checked on headers, before the memory is asked for.
"""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from celljury.core.errors import InputError

MAX_SIDE_PX = 1_000_000
"""The longest side of an image, and the farthest coordinate of an outline."""
MAX_ARRAY_PX = 2**30
"""The most pixels held at once. Larger images are read in windows."""
SLIDE_PX = 2**26
"""An image with more pixels in a plane is a slide: raters outline parts, and its labels are a pyramid."""
MAX_PLANES = 100_000
MAX_OBJECTS = 2_000_000
MAX_OUTLINE_BYTES = 2**30
"""The size of an outline file, unpacked."""
MAX_OUTLINE_ROWS = 20_000_000
"""The rows that the edges of one outline cross, summed over its edges."""

DAMAGED_REMEDY = "Copy it again from its source, or leave it out."

# These readers log what they work around. The same faults reach the user as input errors.
for _reader in ("tifffile", "roifile", "liffile", "oiffile", "oirfile"):
    logging.getLogger(_reader).addHandler(logging.NullHandler())


def check_limit(path: Path | str, claimed: float, limit: int, what: str) -> None:
    """Refuse a file that claims more than `limit` of `what`, a plural such as "outlines"."""
    if claimed > limit:
        raise InputError(
            path,
            f"It claims {claimed:,.0f} {what}, and the limit is {limit:,}.",
            "If the file is not damaged, split it into smaller parts.",
        )


def check_array(path: Path | str, shape: tuple[int, ...]) -> None:
    """Refuse to hold an array of this shape in memory if it is beyond the limit."""
    if math.prod(shape) > MAX_ARRAY_PX:
        raise InputError(
            path,
            f"It claims {' × '.join(f'{n:,}' for n in reversed(shape))} pixels, "
            f"and the limit for reading in one piece is {MAX_ARRAY_PX:,}.",
            "If the file is not damaged, store the image as tiled TIFF or OME-Zarr, and outlines as GeoJSON.",
        )


def check_ome_planes(path: Path, xml: str | None) -> None:
    """Refuse OME-XML that claims too many planes. tifffile would make a list of them all."""
    for element in re.findall(r"<(?:\w+:)?(?:Pixels|TiffData)\s[^>]*", xml or ""):
        counts = re.findall(r"\s(?:Size[ZCT]|PlaneCount|NumPlanes)\s*=\s*.(\d+)", element)
        check_limit(path, math.prod(map(int, counts)), MAX_PLANES, "planes")


@contextmanager
def decoding(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a format's library raises on a bad file into an `InputError`."""
    try:
        yield
    except (InputError, MemoryError, ImportError):
        raise
    except PermissionError as error:
        raise InputError(path, "It may not be read.", "Close it elsewhere, or change its rights.") from error
    except Exception as error:
        if not path.exists():
            raise InputError(path, "There is no such file.", "Check the path.") from error
        if path.is_file() and not path.stat().st_size:
            raise InputError(path, "The file is empty (0 bytes).", DAMAGED_REMEDY) from error
        detail = " ".join(str(error).split())[:160] or type(error).__name__
        raise InputError(
            path, f"It is truncated, damaged or not {kind} ({detail}).", DAMAGED_REMEDY
        ) from error
