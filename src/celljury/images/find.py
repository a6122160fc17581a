"""Listing the images in a file or a folder."""

from __future__ import annotations

from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from celljury.core.errors import InputError, Problem, collecting, refuse
from celljury.images.formats import format_of, unknown_format
from celljury.images.names import name_of, natural_key, safe_name, walk
from celljury.images.opened import borrow_scenes

_UNREAD_SUFFIXES = {
    *(".dcm", ".dv", ".gif", ".h5", ".heic", ".ics", ".ims", ".jp2", ".lei", ".lof", ".mpoir", ".mrc"),
    *(".mrxs", ".ndpi", ".nii", ".npy", ".nrrd", ".pic", ".poir", ".psd", ".scn", ".stk", ".vsi"),
    *(".webp", ".xlef", ".zvi"),
}


@dataclass(frozen=True)
class ImageRef:
    """Where one image is. `files` are all the files or folders whose bytes make it.

    `axes` is the user's word on a file that does not name its own axes, such as "ZYX".
    """

    name: str
    path: Path
    scene: int
    files: tuple[Path, ...]
    axes: str | None = None


@dataclass(frozen=True)
class Found:
    images: list[ImageRef]
    problems: list[Problem]


def is_image_file(path: Path) -> bool:
    """Whether the suffix is that of an image format that celljury reads."""
    return format_of(path) is not None


def find_images(path: Path, *, axes: str | None = None) -> Found:
    """Every image in a file, or in a folder and its subfolders, in natural order of their names.

    `axes`, such as "ZYX" or "YXC", applies to the files that do not name their own axes.
    """
    if not path.exists():
        raise InputError(path, "There is no such file or folder.", "Check the path.")
    images: list[ImageRef] = []
    problems: list[Problem] = []
    used: set[Path] = set()
    for file in walk(path) if path.is_dir() else [path]:
        if file in used:
            continue
        with collecting(problems):
            if is_image_file(file):
                relative = Path(path.absolute().name) if file == path else file.relative_to(path)
                refs = _refs(file, name_of(relative), axes)
                images += refs
                used.update(member for ref in refs for member in ref.files)
            elif file == path or file.suffix.lower() in _UNREAD_SUFFIXES:
                raise unknown_format(file)
    images = _without_clashes(images, problems)
    if not images:
        refuse(problems)
        raise InputError(
            path,
            "The folder holds no images.",
            "Put TIFF, OME-Zarr, PNG, JPEG, CZI, LSM, ND2, LIF, OIB, OIF or OIR files into it.",
        )
    return Found(sorted(images, key=lambda ref: natural_key(ref.name)), problems)


def _refs(file: Path, name: str, axes: str | None) -> list[ImageRef]:
    form = format_of(file)
    if form and form.single_scene:
        return [ImageRef(name, file, 0, (file,), axes)]
    with ExitStack() as stack:
        scenes = borrow_scenes(file, stack)
    titles = [safe_name(scene.name.strip()) for scene in scenes]
    uses = Counter(title.casefold() for title in titles)
    refs = []
    for i, (scene, title) in enumerate(zip(scenes, titles, strict=True)):
        if not title or uses[title.casefold()] > 1:
            title = f"{title}_scene{i + 1}".lstrip("_")
        files = tuple(dict.fromkeys((file, *scene.other_files)))
        refs.append(ImageRef(f"{name}_{title}" if len(scenes) > 1 else name, file, i, files, axes))
    return refs


def _without_clashes(images: list[ImageRef], problems: list[Problem]) -> list[ImageRef]:
    by_name = defaultdict(list)
    for ref in images:
        by_name[ref.name.casefold()].append(ref)
    for first, *others in by_name.values():
        if others:
            problems.append(
                Problem(
                    str(first.path),
                    f"It shares the name '{first.name}' with {', '.join(ref.path.name for ref in others)}.",
                    "Rename or remove one of them.",
                )
            )
    return [refs[0] for refs in by_name.values() if len(refs) == 1]
