"""Whether the groups were imaged alike. A difference there could pass for the effect."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from celljury.core.box import Box
from celljury.core.errors import Problem, collecting
from celljury.images import ImageInfo
from celljury.study.folder import Marker, Study
from celljury.workflow.reading import reading_for

_SATURATION_IMAGES, _SATURATION_PX = 8, 1024


def mixes_bit_depths(study: Study, infos: dict[str, ImageInfo]) -> bool:
    """Whether intensities are on different scales within a batch. A factor between batches cancels in the model.

    A 16-bit file that does not say how many bits it uses may well hold the 12 that another states.
    """
    samples = study.samples.loc[list(infos)]
    depths = pd.DataFrame([(info.dtype, info.significant_bits) for info in infos.values()], samples.index)
    batches = samples.get("batch", pd.Series("", samples.index))
    return bool((depths[samples["exclude"] == ""].groupby(batches).nunique() > 1).any(axis=None))


def differences_between_groups(study: Study, infos: dict[str, ImageInfo]) -> Iterator[str]:
    """A sentence for each."""
    samples, stated = study.samples, study.pixel_sizes_um
    groups = defaultdict(list)
    for name in infos:
        if samples.at[name, "condition"] and not samples.at[name, "exclude"]:
            groups[samples.at[name, "condition"]].append(name)
    properties = {
        "pixel size": lambda info: (
            f"{size:.3g} µm"
            if (size := stated.get(info.name) or study.settings.pixel_size_um or info.pixel_size_um)
            else "unknown"
        ),
        "bit depth": lambda info: f"{info.significant_bits} bit" if info.significant_bits else info.dtype,
    }
    for title, of in properties.items():
        shares = pd.DataFrame(
            {
                group: pd.Series([of(infos[n]) for n in names]).value_counts(normalize=True)
                for group, names in groups.items()
            }
        ).fillna(0)
        if len(shares) > 1:
            found = "; ".join(f"{group}: {', '.join(shares.index[shares[group] > 0])}" for group in shares)
            uneven = (shares.max(axis=1) - shares.min(axis=1)).max() > 0.2
            yield f"The {title} differs between {'the groups' if uneven else 'images'} ({found})."
    depths = {group: np.mean([infos[name].planes for name in names]) for group, names in groups.items()}
    if depths and max(depths.values()) > 1.1 * min(depths.values()):
        found = "; ".join(f"{group}: {planes:.3g} planes" for group, planes in depths.items())
        yield f"The stack depth differs between the groups ({found}). Deeper stacks hold more cells."
    for marker in study.markers:
        saturated = {group: _saturation(study, marker, names) for group, names in groups.items()}
        if saturated and max(saturated.values()) > 0.002 + 4 * min(saturated.values()):
            found = "; ".join(f"{group}: {share:.2%}" for group, share in saturated.items())
            yield f"The saturation of {marker.name} differs between the groups ({found} of the pixels)."


def _saturation(study: Study, marker: Marker, names: list[str]) -> float:
    """The share of pixels at an image's maximum, in the middle of a few of the images."""
    refs, shares, for_the_run = {ref.name: ref for ref in study.images}, [], list[Problem]()
    for name in names[:: -(-len(names) // _SATURATION_IMAGES)]:
        with collecting(for_the_run), reading_for(study, marker).open(refs[name]) as channel:
            row, column = (side // 2 for side in channel.shape)
            pixels = channel.read(
                Box(row, column, row, column).grown(_SATURATION_PX // 2).within(Box.whole(channel.shape))
            )
            shares.append(np.mean(pixels == pixels.max()))
    return float(np.mean(shares or [0]))
