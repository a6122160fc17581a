"""Olympus OIB and OIF: a settings file and one TIFF per plane, in one container or in a folder."""

from __future__ import annotations

import math
import re
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import cast

import numpy as np
from oiffile import OifFile
from tifffile import imread

from celljury.core.errors import InputError
from celljury.images.scene import Scene, micrometres

_PLANE_FILE = re.compile(r"s_((?:[A-Z]\d+)+)\.tif$")
_AXIS_SLOTS = 8


def scenes(path: Path, stack: ExitStack) -> list[Scene]:
    folders = (path.with_name(f"{path.name}.files"),) if path.suffix.lower() == ".oif" else ()
    if folders and not folders[0].is_dir():
        raise InputError(
            path, f"Its pixels are in the folder {folders[0].name}, which is missing.", "Copy that beside it."
        )
    file = stack.enter_context(OifFile(path))
    settings = file.mainfile
    # The library's own listing of a folder misses its files if the path has square brackets.
    names = (
        [f"{folders[0].name}/{p.name}" for p in folders[0].glob("s_*")]
        if folders
        else file.filesystem.files()
    )
    # A plane's file is named after its place, as in s_C001Z004.tif. Reference pictures end in -R001.
    places = {
        name: {axis: int(step) for axis, step in re.findall(r"([A-Z])(\d+)", match[1])}
        for name in names
        if (match := _PLANE_FILE.search(name))
    }
    if not places:
        return []
    steps = {axis: sorted({place[axis] for place in places.values()}) for axis in next(iter(places.values()))}
    planes = {tuple(steps[axis].index(place[axis]) for axis in steps): name for name, place in places.items()}
    slots = (settings.get(f"Axis {i} Parameters Common", {}) for i in range(_AXIS_SLOTS))
    axes = {slot.get("AxisCode"): slot for slot in slots}
    reference, z = settings["Reference Image Parameter"], axes.get("Z", {})
    # In a line scan the rows of each TIFF are depth or time.
    rows = "Y" if "Y" in file.axes else next(axis for axis in file.axes if axis not in (*steps, "X", "C"))
    expected = math.prod(max(len(steps[a]), int(z.get("MaxSize", 0)) if a == "Z" else 0) for a in steps)

    @lru_cache(1)
    def plane(place: tuple) -> np.ndarray:
        return imread(path.parent / planes[place]) if folders else file.asarray(planes[place])

    return [
        Scene(
            axes=("".join(steps) + rows + "X").replace("L", "E"),
            shape=(*map(len, steps.values()), int(axes[rows]["MaxSize"]), int(axes["X"]["MaxSize"])),
            dtype=file.dtype,
            read=lambda index: plane(cast(tuple, index[:-2]))[index[-2:]].copy(),
            size_x_um=micrometres(reference.get("WidthConvertValue"), reference.get("WidthUnit")),
            size_y_um=micrometres(reference.get("HeightConvertValue"), reference.get("HeightUnit")),
            z_step_um=micrometres(abs(z.get("Interval", 0)), z.get("PixUnit")),
            channels=tuple(
                _channel_name(settings.get(f"Channel {i} Parameters", {})) for i in steps.get("C", ())
            ),
            significant_bits=int(reference["ValidBitCounts"]),
            other_files=folders,
            refusal=(
                f"It holds only {len(planes)} of its {expected} planes.",
                "Copy it again, or leave it out.",
            )
            if len(planes) < expected
            else None,
        )
    ]


def _channel_name(channel: dict) -> str:
    dye = str(channel.get("DyeName", ""))
    return dye if dye not in ("", "None", "(null)") else str(channel.get("CH Name", ""))
