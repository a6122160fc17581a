"""Naming images, markers and people where file names and groups must not show."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from celljury.core.errors import InputError
from celljury.core.files import value_hash
from celljury.images import ImageRef
from celljury.images.names import safe_name
from celljury.stats.names import tidy
from celljury.study.folder import Marker, Study

_MAX_NAME = 60


def code_of(image: str) -> str:
    """Stands for an image's name. Sorting by it mixes the groups."""
    return value_hash(image)[:12]


def image_of(study: Study, code: str) -> ImageRef:
    if code not in _by_code(study):
        raise InputError("This image", "It is no longer in the study.", "Reload the page.")
    return _by_code(study)[code]


def shuffled(study: Study) -> Iterable[ImageRef]:
    """The images in the order of their codes."""
    return _by_code(study).values()


@lru_cache(4)
def _by_code(study: Study) -> dict[str, ImageRef]:
    return dict(sorted((code_of(ref.name), ref) for ref in study.images))


def marker_named(study: Study, name: str) -> Marker:
    for marker in study.markers:
        if marker.name == name:
            return marker
    raise InputError(f"Marker {name}", "The study has no such marker.", "Add it under Set up.")


def plain_name(text: str, what: str) -> str:
    """A name that can be a folder's on every system."""
    name = tidy(text)
    if not 0 < len(name) <= _MAX_NAME or safe_name(name) != name or name.startswith((".", "~")):
        raise InputError(
            what,
            f"'{name}' cannot be the name of a folder.",
            f"Use up to {_MAX_NAME} letters, digits, spaces and hyphens.",
        )
    return name
