"""The folder that the app was opened on, and the studies in it. Nothing outside it is ever served."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from pathlib import Path

from celljury.core.errors import InputError, Problem, collecting
from celljury.core.files import subfolders, value_hash
from celljury.images.names import walk
from celljury.simulate.experiment import Experiment
from celljury.study import layout
from celljury.study.folder import Study, open_study
from celljury.study.settings import SETTINGS_FILE, read_settings
from celljury.workflow.demo import TRUTH_FILE, simulate_study
from celljury.workflow.init import init_study
from celljury.workflow.interactive.blind import plain_name
from celljury.workflow.interactive.chosen import DRAFTS
from celljury.workflow.interactive.originals import ORIGINALS

_PARTS = (
    *(layout.IMAGES, layout.ANNOTATIONS, layout.IGNORE, layout.REGIONS, layout.MANUAL_COUNTS),
    *(layout.CORRECTIONS, layout.RESULTS, DRAFTS, ORIGINALS),
)
_DEMO = "demo-study"


@dataclass(frozen=True)
class Listing:
    """`key` tells this folder from others of its name. `folders` says of each subfolder if it is a study."""

    name: str
    key: str
    is_study: bool
    folders: dict[str, bool]


class Studies:
    """Opening a study lists all its images, so it is kept until a page asks for it afresh."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._open: dict[Path, Study] = {}
        self._opening = threading.Lock()

    def folder(self, relative: str) -> Path:
        return inside(self.root, self.root / relative)

    def checked_folder(self, relative: str) -> Path:
        """A study's folder, none of whose parts is a link that leads outside."""
        folder = self.folder(relative)
        layout.require_study(folder)
        self._open.pop(folder, None)
        parts = [inside(self.root, folder / name) for name in _PARTS]
        files = [path for part in parts if part.is_dir() for path in walk(part)]
        for path in (folder / SETTINGS_FILE, *folder.glob("[Ss][Aa][Mm][Pp][Ll][Ee][Ss].*"), *files):
            inside(self.root, path)
        return folder

    def study(self, relative: str, *, afresh: bool) -> Study:
        """Requests that come at once, as thumbnails do, wait for the first to open it."""
        with self._opening:
            study = self._open.get(self.folder(relative))
            if study is None or afresh:
                study = open_study(self.checked_folder(relative))
                for path in {path for ref in study.images for path in ref.files}:
                    inside(self.root, path)
                self._open[study.folder] = study
            return study


def inside(root: Path, path: Path) -> Path:
    """Where `path` really is, which must be in `root`. It is judged as written first, so that the system is
    never asked about another machine's share."""
    if "\0" in str(path) or not path.is_relative_to(root) or not path.resolve().is_relative_to(root):
        raise InputError(
            path,
            "It leads out of the folder that the app was opened on.",
            "Open the app on a folder that holds both the study and all that it links to.",
        )
    return path.resolve()


def listing(place: Path) -> Listing:
    folders = {path.name: _is_study(path) for path in subfolders(place) if not path.is_symlink()}
    name = place.name
    with collecting(list[Problem]()):
        name = (read_settings(place).title if not (place / SETTINGS_FILE).is_symlink() else None) or name
    return Listing(name, value_hash(str(place)), _is_study(place), folders)


def new_study(place: Path, name: str) -> str:
    name = plain_name(name, "The study's name")
    init_study(inside(place, place / name))
    return name


def demo_study(place: Path) -> str:
    if not (inside(place, place / _DEMO) / TRUTH_FILE).is_file():
        simulate_study(place / _DEMO, Experiment())
    return _DEMO


def person_name(place: Path, name: str) -> str:
    return plain_name(name, "Your name")


def marker_names(study: Study) -> dict[str, str]:
    """The kind of each marker."""
    return {marker.name: marker.settings.kind for marker in study.markers}


def _is_study(folder: Path) -> bool:
    return any(path.is_dir() for path in folder.glob(layout.IMAGES))
