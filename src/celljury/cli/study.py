"""The commands that work on a whole study."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import celljury
from celljury.cli import options
from celljury.cli.show import BAD_INPUT, DONE, UNSOUND, complain, plural, progress_display, say

if TYPE_CHECKING:
    from celljury.workflow.run import StudyResult

_FINDINGS_SHOWN = 6


def demo(folder: Path = Path("demo-study"), /, *, seed: int = 0) -> int:
    """Simulate a study with a known effect, and run it.

    Args:
        folder: Where to put the study.
        seed: Another seed simulates other animals.
    """
    with progress_display() as progress:
        outcome = celljury.run_demo(folder, seed=seed, progress=progress)
    say(f"The simulated nuclei have a fold change of {outcome.true_fold_change:.2f}.")
    return _show(outcome.result)


def init(study: options.Study, /) -> int:
    """Create a study's folders and settings, and draft its sample sheet."""
    scaffold = celljury.init_study(study)
    say(*(f"Created {path}" for path in scaffold.created))
    if scaffold.images:
        say(
            f"Found {plural(scaffold.images, 'image')}. Fill in the sample sheet, "
            f"add the outlines, then: celljury check {study}"
        )
    else:
        say(f"Put the images into {study / 'images'}, and run this command again to draft the sample sheet.")
    say(f"Outlines go into {study / 'annotations' / '<marker>' / '<rater>'}, each named after its image.")
    return DONE


def check(study: options.Study, /) -> int:
    """List every problem in a study's inputs, without computing anything."""
    checkup = celljury.check_study(study)
    say(*(f"Note: {note}" for note in checkup.notes))
    if problems := list(dict.fromkeys([*checkup.problems, *checkup.unreadable.values()])):
        complain([*problems, f"{len(problems)} to mend."])
        return BAD_INPUT
    outlined = ", ".join(f"{count} outlined for {marker}" for marker, count in checkup.annotated.items())
    say(f"No problems: {plural(checkup.images, 'image')}, {outlined}.")
    return DONE


def run(
    study: options.Study,
    /,
    *,
    unvalidated: bool = False,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
) -> int:
    """Do everything, from outlines to the report, repeating only what has changed.

    Args:
        unvalidated: Give statistics even if a model is not validated. Every output is then marked.
    """
    with progress_display() as progress:
        result = celljury.run_study(
            study, unvalidated=unvalidated, device=device, scheduler=scheduler, progress=progress
        )
    return _show(result)


def reliability(
    study: options.Study,
    /,
    *,
    marker: str | None = None,
    ensembles: int = 3,
    steps: int | None = None,
    device: options.Device = "auto",
) -> int:
    """Show whether the conclusions survive other raters and seeds. Trains an ensemble per rater, and more.

    Args:
        marker: The marker to study; by default the first.
        ensembles: How many consensus ensembles to train.
        steps: Training steps per model, instead of the study's.
    """
    with progress_display() as progress:
        result = celljury.study_reliability(
            study, marker=marker, ensembles=ensembles, steps=steps, device=device, progress=progress
        )
    say(*result.summary, f"Report: {result.report.resolve()}")
    return DONE


def app(folder: Path = Path(), /, *, port: int | None = None, no_browser: bool = False) -> int:
    """Do the whole job in the browser: set up, outline, train, review.

    Args:
        folder: A study, or a folder to choose or make one in.
        port: The port on this machine. By default 8642, or any other if that is taken.
        no_browser: Only print the address.
    """

    def announce(address: str) -> None:
        say(f"Open {address}", "Ctrl-C stops the app.")
        sys.stdout.flush()

    celljury.serve_app(folder, port=port, browser=not no_browser, on_ready=announce)
    return DONE


def _show(result: "StudyResult") -> int:
    complain(result.problems)
    say(*(f"Note: {note}" for note in result.notes))
    say(*(f"{marker}: {verdict.summary}" for marker, verdict in result.verdicts.items()))
    say(*(f"Statistics withheld. {reason}" for reason in result.withheld))
    say(*result.findings[:_FINDINGS_SHOWN], f"Report: {result.report.resolve()}")
    return DONE if result.sound else UNSOUND


COMMANDS = (demo, init, check, run, app, reliability)
