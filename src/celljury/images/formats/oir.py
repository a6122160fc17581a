"""Olympus OIR, whose library reads only whole files."""

from __future__ import annotations

import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
from oirfile import OirFile

from celljury.images.scene import Scene, micrometres

_IN_MEMORY_BYTES = 2**28


def scenes(path: Path, stack: ExitStack) -> list[Scene]:
    file = stack.enter_context(OirFile(path))
    if not file.sizes:
        return []
    x, y, z = (micrometres(abs(file.coord_scales.get(axis, 0)), file.coord_units.get(axis)) for axis in "XYZ")

    @cache
    def pixels() -> np.ndarray:
        large = file.nbytes > _IN_MEMORY_BYTES
        return file.asarray(out=stack.enter_context(tempfile.TemporaryFile()) if large else None)

    return [
        Scene(
            axes="".join(file.dims).replace("L", "E"),
            shape=file.shape,
            dtype=file.dtype,
            read=lambda index: np.array(pixels()[index]),
            size_x_um=x,
            size_y_um=y,
            z_step_um=z,
            channels=tuple(map(str, file.coords.get("C", ()))),
            significant_bits=file.bitspersample or None,
            other_files=tuple(path.with_name(Path(name).name) for name in file.companion_files),
        )
    ]
