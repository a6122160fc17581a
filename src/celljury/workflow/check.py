"""The `check` step: every problem in a study's inputs at once, before anything is computed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from celljury.annotations import read_area, read_outlines, read_regions
from celljury.core.box import Shape
from celljury.core.errors import Problem, collecting
from celljury.core.parallel import in_threads
from celljury.images import ImageInfo, choose_channel, describe, keeping_open
from celljury.models.gate import MIN_MEMBERS
from celljury.models.library import locate
from celljury.models.recipes import recipe_named
from celljury.models.store import load_model
from celljury.stats import check_design
from celljury.stats.names import listed
from celljury.study.folder import Marker, Study, open_study
from celljury.workflow.imaging import differences_between_groups, mixes_bit_depths
from celljury.workflow.reading import reading_for
from celljury.workflow.references import outline_files, read_cell_outlines

_Reader = Callable[[Path, Shape, Path], object]


@dataclass(frozen=True)
class Checkup:
    """`problems` stop a run. `unreadable` images, by name, do not, but hold back the statistics until they
    are mended or excluded. `notes` are worth knowing."""

    problems: list[Problem]
    unreadable: dict[str, Problem]
    notes: list[str]
    images: int
    annotated: dict[str, int]
    """The annotated images of each marker."""
    intensities_comparable: bool
    headers: dict[str, ImageInfo] = field(repr=False)


@keeping_open()
def check_study(folder: str | Path) -> Checkup:
    """Read the settings, the sheet, all outlines and every image's header."""
    return examine(open_study(Path(folder)))


def examine(study: Study) -> Checkup:
    problems, notes, unreadable = list(study.problems), list[str](), dict(study.unreadable)
    infos = {}
    for ref in study.images:
        failures: list[Problem] = []
        with collecting(failures):
            infos[ref.name] = describe(ref)
        if failures:
            unreadable[ref.name] = failures[0]
    if (design := study.design) and study.sheet and not study.sheet.problems:
        problems += check_design(study.sheet.table, design, source=str(study.sheet_path))
        if design.control is None:
            conditions = listed(study.samples["condition"].replace("", None).dropna().unique())
            notes.append(f"No control is named in study.toml, so the first of {conditions} is taken.")
    annotated = {}
    for marker in study.markers:
        failed = _channel_problems(marker, infos)
        if failed and len(failed) == len(infos):
            first = next(iter(failed.values()))
            problems.append(
                Problem(
                    first.source,
                    first.cause,
                    f"{first.remedy} In study.toml, that is `channel` under [markers.{marker.name}]."
                    if "hannel" in first.cause
                    else first.remedy,
                )
            )
        else:
            unreadable |= failed
        with collecting(problems):
            reading_for(study, marker)
            recipe_named(marker.settings.recipe)
            for model in marker.settings.named_models:
                load_model(locate(model, study.folder))
        with collecting(problems):
            annotated[marker.name] = _check_outlines(study, marker, infos, unreadable, problems, notes)
    _check_regions(study, infos, problems)
    comparable = True
    if not infos:
        problems += unreadable.values()
    elif design and not problems:
        readable = {name: info for name, info in infos.items() if name not in unreadable}
        notes += differences_between_groups(study, readable)
        if not (comparable := not mixes_bit_depths(study, readable)):
            notes.append("Images of one batch differ in bit depth, so their intensities are not compared.")
    problems = list(dict.fromkeys(problems))
    return Checkup(problems, unreadable, notes, len(study.images), annotated, comparable, infos)


def _channel_problems(marker: Marker, infos: dict[str, ImageInfo]) -> dict[str, Problem]:
    failed = {}
    for name, info in infos.items():
        failures: list[Problem] = []
        with collecting(failures):
            choose_channel(info, marker.settings.channel)
        if failures:
            failed[name] = failures[0]
    return failed


def _check_outlines(
    study: Study,
    marker: Marker,
    infos: dict[str, ImageInfo],
    unreadable: dict[str, Problem],
    problems: list[Problem],
    notes: list[str],
) -> int:
    if not marker.is_annotated:
        if marker.settings.model is None:
            remedy = (
                "Put each rater's outlines into a subfolder of it, "
                "or name a `model` for this marker in study.toml."
            )
            problems.append(
                Problem(
                    str(marker.raters), f"The marker {marker.name} has neither outlines nor a model.", remedy
                )
            )
        else:
            notes.append(
                f"{marker.name} has no outlines, so its model cannot be validated and statistics will be withheld."
            )
        return 0
    files = outline_files(marker.raters, study.images, found=problems)
    problems += [unreadable[name] for name in files.raters if name in unreadable]

    def read(job: tuple[str, Path]) -> list[str]:
        name, path = job
        with collecting(problems):
            found = read_cell_outlines(path, infos[name].size, Path(infos[name].source), marker.settings.kind)
            return [f"{path.relative_to(study.folder)}: {note}" for note in found.notes]
        return []

    jobs = [(name, path) for name, own in files.raters.items() for path in own.values()]
    notes += [note for found in in_threads(read, [job for job in jobs if job[0] in infos]) for note in found]
    animals = study.samples["animal"]
    units = {animals.get(name) or f"/{name}" for name in files.raters}
    if len(units) < MIN_MEMBERS and marker.settings.model is None:
        notes.append(
            f"{marker.name} is outlined in {len(units)} animals or images, "
            f"and validating an ensemble takes {MIN_MEMBERS}; five is better."
        )
    if all(len(raters) == 1 for raters in files.raters.values()):
        notes.append(f"No image of {marker.name} has a second rater, so objectivity cannot be assessed.")
    return len(files.raters)


def _check_regions(study: Study, infos: dict[str, ImageInfo], problems: list[Problem]) -> None:
    def read(job: tuple[str, Path, _Reader]) -> None:
        name, path, reader = job
        with collecting(problems):
            reader(path, infos[name].size, Path(infos[name].source))

    kinds: list[tuple[dict[str, Path], _Reader]] = [
        (study.regions, read_regions),
        *((marker.ignored, read_area) for marker in study.markers),
        *((marker.manual_counts, read_outlines) for marker in study.markers),
    ]
    jobs = dict.fromkeys((name, path, reader) for files, reader in kinds for name, path in files.items())
    list(in_threads(read, [job for job in jobs if job[0] in infos]))
