"""Which outline file belongs to which image: by name, never by order."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from celljury.annotations import is_outline_file
from celljury.core.errors import InputError, Problem, refuse
from celljury.images.names import name_of, natural_key, safe_name, walk

# An ending that starts with a number tells images apart (slice, slice_2), so it is never cut off.
_ENDING = re.compile(r"(?<=[^_\-. ])[_\-. ]+(?=[^\d_\-. ])(?!\(\d)")
_BEGINNING = re.compile(r"(?i)^(cellcounter|mask of|masks?|labels?|rois?|roiset)[_\- ]+")
_OTHER_OUTLINE_SUFFIXES = {".gif", ".h5", ".mat", ".nii", ".npy", ".npz", ".psd", ".qpdata", ".svg", ".zarr"}


@dataclass(frozen=True)
class Pairing:
    """`files` maps the name of each image that has a file to that file."""

    files: dict[str, Path]
    problems: list[Problem]

    def problems_unless_it_has(self, images: Iterable[str]) -> list[Problem]:
        """A file without an image may be a misnamed one, unless each image that matters has its own."""
        return [] if self.files.keys() >= set(images) else self.problems


def find_outlines(folder: Path) -> dict[str, Path]:
    """The outline files in a folder and its subfolders, by their relative path without the suffix."""
    by_name = defaultdict(list)
    for name, path in _outline_files(folder):
        by_name[name].append(path)
    refuse(_several_files(name, paths) for name, paths in by_name.items() if len(paths) > 1)
    return {name: paths[0] for name, paths in by_name.items()}


def pair(names: Sequence[str], folder: Path) -> Pairing:
    """Give each file in `folder` to the image whose name it bears, maybe with an ending such as `_RoiSet`.

    Subfolders must agree as far as both sides have them.
    """
    by_stem: dict[str, dict[tuple[str, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
    in_full = defaultdict(list)
    for name in dict.fromkeys(names):
        *folders, stem = _key(name).split("/")
        in_full[(*folders, stem)].append(name)
        for skipped in range(1, len(folders) + 1):
            by_stem[stem][tuple(folders[skipped:])].append(name)

    def images_of(name: str) -> list[str]:
        for candidate in _candidates(name):
            *folders, stem = _key(candidate).split("/")
            exact = (in_full.get((*folders[skipped:], stem)) for skipped in range(len(folders) + 1))
            if (
                images := next(exact)
                or by_stem.get(stem, {}).get(tuple(folders))
                or next(filter(None, exact), None)
            ):
                return images
        return []

    claims = defaultdict(list)
    problems = []
    files = _files(folder)
    for name, path in files:
        if not is_outline_file(path):
            continue
        images = images_of(name)
        if len(images) == 1:
            claims[images[0]].append(path)
        elif images:
            problems.append(
                Problem(
                    str(path),
                    f"It could belong to {len(images)} images, such as {images[0]} and {images[1]}.",
                    "Put it into a subfolder named like that of its image.",
                )
            )
        else:
            problems.append(
                Problem(str(path), "No image has this name.", "Name it after its image, or remove it.")
            )
    problems += [_several_files(name, paths) for name, paths in claims.items() if len(paths) > 1]
    problems += [
        Problem(
            str(path),
            f"celljury does not read outlines of the type '{path.suffix}'.",
            "Export them as a PNG or TIFF mask, ImageJ ROIs or GeoJSON.",
        )
        for name, path in files
        if path.suffix.lower() in _OTHER_OUTLINE_SUFFIXES and any(i not in claims for i in images_of(name))
    ]
    return Pairing({name: claims[name][0] for name in names if len(claims.get(name, ())) == 1}, problems)


def pair_by_shared_name(names: Sequence[str], folder: Path) -> Pairing:
    """Pair where the names are those of outline files, as `0001_cFOS`, and the folder has `0001_ignore`."""
    endings = {name[name.rfind("_") :] if "_" in name else "" for name in names}
    stems = {name.removesuffix(next(iter(endings))) if len(endings) == 1 else name: name for name in names}
    pairing = pair(list(stems), folder)
    return Pairing({stems[stem]: path for stem, path in pairing.files.items()}, pairing.problems)


def common_names(folders: Sequence[Path]) -> list[str]:
    """Image names for folders of outlines alone: what the names of each image's files have in common."""
    files = [(number, name) for number, folder in enumerate(folders) for name, _ in _outline_files(folder)]
    name_of_file = {file: file[1] for file in files}
    bearers: dict[str, dict[tuple[int, str], tuple[str, str]]] = defaultdict(dict)
    endings: dict[int, set[str]] = defaultdict(set)
    for number, name in files:
        for candidate in _candidates(name):
            ending = _key(name).partition(_key(candidate))[2]
            if not _BEGINNING.fullmatch(candidate.rpartition("/")[2] + "_"):
                bearers[_key(candidate)][number, name] = candidate, ending
                endings[number].add(ending)

    def belong_together(group: list[tuple[int, str]]) -> bool:
        # An ending that the other folder uses too, as with m1_left and m1_right, is part of an image's name.
        return len(dict(group)) == len(group) and not any(
            own and other and own != other and own in endings[number]
            for _, own in group
            for number, other in group
        )

    # Names that more folders share come first, and among them the longer ones.
    unnamed = set(files)
    for needed, key in product(range(len(folders), 1, -1), sorted(bearers, key=len, reverse=True)):
        group = {file: parts for file, parts in bearers[key].items() if file in unnamed}
        if len(group) >= needed and belong_together(
            [(file[0], ending) for file, (_, ending) in group.items()]
        ):
            name_of_file.update({file: candidate for file, (candidate, _) in group.items()})
            unnamed.difference_update(group)
    distinct = {_key(name): name for name in reversed(name_of_file.values())}
    return sorted(distinct.values(), key=natural_key)


def _files(folder: Path) -> list[tuple[str, Path]]:
    if not folder.is_dir():
        raise InputError(folder, "There is no such folder.", "Check the path.")
    return [(name_of(path.relative_to(folder)), path) for path in walk(folder) if path != folder]


def _outline_files(folder: Path) -> list[tuple[str, Path]]:
    return [(name, path) for name, path in _files(folder) if is_outline_file(path)]


def _key(name: str) -> str:
    return "/".join(map(safe_name, name.split("/"))).casefold()


def _candidates(name: str) -> Iterator[str]:
    """The names of the images that a file of this name could be for, the closest first."""
    folder, slash, stem = name.rpartition("/")
    for whole in dict.fromkeys((stem, _BEGINNING.sub("", stem) or stem)):
        yield folder + slash + whole
        for ending in reversed(list(_ENDING.finditer(whole))):
            yield folder + slash + whole[: ending.start()]
    if folder and stem.casefold() == "roiset":
        yield folder


def _several_files(name: str, paths: Sequence[Path]) -> Problem:
    return Problem(
        str(paths[0]),
        f"Several files are for the image '{name}': {', '.join(path.name for path in paths)}.",
        "Keep one of them in this folder.",
    )
