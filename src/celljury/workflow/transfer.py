"""The `transfer` step: is it best to train from scratch, to fine-tune a model, or to use it frozen?"""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from celljury.core.csv import write_csv
from celljury.core.errors import InputError
from celljury.core.files import write_text
from celljury.core.progress import Progress, silent
from celljury.models.library import locate
from celljury.models.recipes import recipe_for
from celljury.models.store import load_model, save_model
from celljury.report.style import svg
from celljury.report.transfer import transfer_figure
from celljury.study.output import claim
from celljury.workflow.annotated import load_annotated
from celljury.workflow.paths import optional_path
from celljury.workflow.reading import Reading
from celljury.workflow.stored_training import train_once
from celljury.workflow.train import TrainingOptions
from celljury.workflow.validate import unseen, validate_frozen


def compare_transfer(
    images: str | Path,
    raters: str | Path,
    out: str | Path,
    *,
    start: str | Path = "cfos",
    seed: int = 0,
    ignore: str | Path | None = None,
    samples: str | Path | None = None,
    channel: int | str | None = None,
    pixel_size_um: float | None = None,
    steps: int | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> pd.DataFrame:
    """Try all three on the same images, as in the article's Figure 5, and return the table that compares them.

    `out` gets that table, the learning curves, a figure, and the three models. `steps` is for training from
    scratch; fine-tuning takes a third.
    """
    images, raters, out, ignore, base = (
        Path(images),
        Path(raters),
        Path(out),
        optional_path(ignore),
        load_model(locate(start)),
    )
    with claim(out, "transfer", [images, raters, ignore, locate(start)]) as ledger:
        reading = Reading(channel, pixel_size_um)
        annotated = load_annotated(
            images,
            raters,
            reading=reading,
            ignore=ignore,
            kind=base.card.plan.kind,
            samples=optional_path(samples),
            progress=progress,
        )
        if not (annotated := unseen(base, annotated)):
            raise InputError(
                start, "It was trained on all of these images.", "Start from a model that has not seen them."
            )
        recipe = recipe_for(base.card.architecture)
        scratch = TrainingOptions(recipe, seed, None, steps, device=device)
        tuned = TrainingOptions(recipe, seed, base, steps and max(1, steps // 3), device=device)
        models = {
            "from scratch": train_once(annotated, scratch, out / "from-scratch", ledger, progress),
            "fine-tuned": train_once(annotated, tuned, out / "fine-tuned", ledger, progress),
            "frozen": validate_frozen(base, annotated, progress, adapt=True),
        }
        save_model(models["frozen"], out / "frozen")
        table = pd.DataFrame(
            {
                "strategy": strategy,
                "steps": 0 if strategy == "frozen" else model.card.training.steps,
                "f1": (verdict := model.card.verdict).f1,
                "f1_vs_others": verdict.f1_vs_others,
                "count_error": verdict.count_error,
                "worst_rater": verdict.bound,
                "best_rater": max(verdict.raters.values(), default=None),
                "members_passed": len(verdict.passed),
                "validated": verdict.validated,
            }
            for strategy, model in models.items()
        )
        points = [
            (name, member.number, *point)
            for name in list(models)[:2]
            for member in models[name].card.members
            for point in member.curve
        ]
        curves = pd.DataFrame(points, columns=["strategy", "member", "step", "f1"])
        write_csv(out / "transfer.csv", table)
        write_csv(out / "curves.csv", curves)
        write_text(out / "transfer.svg", svg(transfer_figure(table, curves)))
        return table
