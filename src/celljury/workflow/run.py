"""The `run` step: everything, from a study's folder to its report, repeating only what has changed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from celljury.core.csv import write_csv
from celljury.core.errors import Problem, refuse
from celljury.core.files import remove
from celljury.core.progress import Progress, silent
from celljury.models.gate import Verdict
from celljury.models.library import locate
from celljury.study.layout import RELIABILITY, REPORT_FILE, RESULTS, input_files, require_study
from celljury.study.ledger import RECORDS, Ledger, files_in
from celljury.study.output import claim, keep_only
from celljury.study.settings import read_settings
from celljury.workflow.cluster import on_cluster


@dataclass(frozen=True)
class StudyResult:
    """`findings` are sentences, the most important first. `withheld` says why there are none, if a study with
    groups has none. `problems` names the images that could not be read and are not excluded."""

    report: Path
    verdicts: dict[str, Verdict]
    findings: list[str]
    withheld: list[str]
    problems: list[Problem]
    notes: list[str]

    @property
    def sound(self) -> bool:
        """Whether every model is validated and every image was read."""
        return not self.problems and all(verdict.validated for verdict in self.verdicts.values())


_RESULT = TypeAdapter(StudyResult)


def run_study(
    folder: str | Path,
    *,
    unvalidated: bool = False,
    device: str = "auto",
    scheduler: str | None = None,
    progress: Progress = silent,
) -> StudyResult:
    """Bring `folder/results` up to date: consensus, ensembles, cells, measures, statistics and the report.

    Statistics are withheld unless every marker's model is validated on this study's images. `unvalidated`
    overrides that, and every table and figure is then marked. `scheduler` is the address of a Dask cluster to
    work on, instead of this machine or the jobs of the settings' `[slurm]` section.
    """
    folder = Path(folder)
    require_study(folder)
    with claim(folder / RESULTS, "run") as ledger:
        inputs = _inputs(folder, ledger) | {"unvalidated": unvalidated}
        report = folder / RESULTS / REPORT_FILE
        if (known := ledger.recall("run", inputs)) is not None:
            return _RESULT.validate_python(known | {"report": report})
        from celljury.images import keeping_open

        with keeping_open(), on_cluster(scheduler, read_settings(folder).slurm, ledger.folder / RECORDS):
            result = _compute(folder, ledger, unvalidated, device, progress)
        outputs = [
            path
            for path in files_in(ledger.folder)
            if path.relative_to(ledger.folder).parts[0] != RELIABILITY
        ]
        ledger.record("run", inputs, outputs, _RESULT.dump_python(result, mode="json", exclude={"report"}))
        return result


def is_up_to_date(folder: Path) -> bool:
    """Whether the results are those of the study's inputs as they are now."""
    ledger = Ledger(folder / RESULTS)
    inputs = _inputs(folder, ledger)
    return any(ledger.recall("run", inputs | {"unvalidated": flag}) is not None for flag in (False, True))


def _inputs(folder: Path, ledger: Ledger) -> dict[str, object]:
    markers = read_settings(folder).markers.values()
    named = {name for marker in markers for name in marker.named_models}
    return {
        "files": ledger.hashes(input_files(folder), folder),
        "models": {name: ledger.hash(locate(name, folder)) for name in named},
    }


def _compute(folder: Path, ledger: Ledger, unvalidated: bool, device: str, progress: Progress) -> StudyResult:
    # An unchanged study needs none of these, and they take longer to import than it takes to run.
    from celljury.study.folder import open_study
    from celljury.study.history import record_findings
    from celljury.workflow.check import examine
    from celljury.workflow.conclusions import STATISTICS, conclude, reasons_to_withhold
    from celljury.workflow.markers import run_marker
    from celljury.workflow.report import write_report
    from celljury.workflow.stats import NOT_VALIDATED
    from celljury.workflow.tables import measure_study, without_intensities

    study = open_study(folder)
    checkup = examine(study)
    refuse(checkup.problems)
    for name in (REPORT_FILE, "images.csv", "cells.csv", "quality.csv", STATISTICS, "figures"):
        remove(study.results / name)
    keep_only(study.results / "markers", [marker.results for marker in study.markers])

    images = [ref for ref in study.images if ref.name not in checkup.unreadable]
    results = [run_marker(study, marker, images, ledger, device, progress) for marker in study.markers]
    failed = checkup.unreadable | {
        name: problem for result in results for name, problem in result.unreadable.items()
    }
    if not any(ref.name not in failed for ref in images):
        refuse(failed.values())
    excluded = study.samples["exclude"]
    failed = {name: problem for name, problem in failed.items() if not excluded.get(name)}
    tables = measure_study(study, results, progress)
    verdicts = {result.marker.name: result.model.card.verdict for result in results}
    mark = "" if all(verdict.validated for verdict in verdicts.values()) else NOT_VALIDATED
    for name, table in (("images", tables.measures), ("cells", tables.cells), ("quality", tables.quality)):
        write_csv(study.results / f"{name}.csv", table.assign(warning=mark) if mark else table)

    progress("Statistics and report", 0, 2)
    if not checkup.intensities_comparable:
        compared = ("measures", "variants", "uncorrected")
        tables = replace(tables, **{name: without_intensities(getattr(tables, name)) for name in compared})
    conclusions, withheld = (
        None,
        reasons_to_withhold(results, failed, unvalidated=unvalidated) if study.design else [],
    )
    if study.design and not withheld:
        outcome = conclude(study, results, tables, mark)
        conclusions, withheld = (None, [outcome]) if isinstance(outcome, str) else (outcome, [])
    findings = [finding.text for finding in conclusions.findings] if conclusions else []
    if findings:
        record_findings(study.results, [result.model.fingerprint for result in results], findings)
    progress("Statistics and report", 1, 2)
    report = write_report(
        study,
        results,
        tables,
        conclusions,
        withheld=withheld,
        problems=list(failed.values()),
        notes=checkup.notes,
        mark=mark,
    )
    progress("Statistics and report", 2, 2)
    return StudyResult(report, verdicts, findings, withheld, list(failed.values()), checkup.notes)
