"""Whether the groups were imaged alike. A difference there could pass for the effect."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from celljury.core.box import Box
from celljury.core.errors import Problem, collecting
from celljury.images import ImageInfo
from celljury.inference.levels import measure_levels
from celljury.study.folder import Marker, Study
from celljury.workflow.reading import reading_for

_SAMPLED_IMAGES, _SAMPLE_PX = 8, 1024


class _Middle(NamedTuple):
    """The middle of an image: the share of its pixels at their maximum, and its background's roughness."""

    saturated: float
    roughness: float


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
    one_scale = len({infos[name].dtype for names in groups.values() for name in names}) == 1
    for marker in study.markers:
        middles = {group: _middles(study, marker, names) for group, names in groups.items()}
        middles = {group: own for group, own in middles.items() if own}
        if len(middles) > 1:
            yield from _saturation(marker, middles)
            yield from _roughness(marker, middles) if one_scale else ()


def _saturation(marker: Marker, middles: dict[str, list[_Middle]]) -> Iterator[str]:
    shares = {group: np.mean([one.saturated for one in own]) for group, own in middles.items()}
    if max(shares.values()) > 0.002 + 4 * min(shares.values()):
        found = "; ".join(f"{group}: {share:.2%}" for group, share in shares.items())
        yield f"The saturation of {marker.name} differs between the groups ({found} of the pixels)."


def _roughness(marker: Marker, middles: dict[str, list[_Middle]]) -> Iterator[str]:
    """Images vary, so the middle halves of two groups must lie apart."""
    low, middle, high = np.transpose(
        [np.quantile([one.roughness for one in own], (0.25, 0.5, 0.75)) for own in middles.values()]
    )
    if low.max() > 1.1 * high.min():
        found = "; ".join(f"{group}: {value:.3g}" for group, value in zip(middles, middle, strict=True))
        yield (
            f"The background noise of {marker.name} differs between the groups ({found}). "
            "Unless the cells are brighter in step with it, fewer of them are found where it is higher."
        )


def _middles(study: Study, marker: Marker, names: list[str]) -> list[_Middle]:
    """Of a few of the images."""
    refs, middles, for_the_run = {ref.name: ref for ref in study.images}, [], list[Problem]()
    for name in names[:: -(-len(names) // _SAMPLED_IMAGES)]:
        with collecting(for_the_run), reading_for(study, marker).open(refs[name]) as channel:
            pixels = channel.read(Box.middle(channel.shape, _SAMPLE_PX))
            middles.append(
                _Middle(float(np.mean(pixels == pixels.max())), measure_levels([pixels]).roughness)
            )
    return middles
