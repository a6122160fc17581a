"""The commands for the model library and the public data."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import celljury
from celljury.cli import options
from celljury.cli.show import DONE, plural, progress_display, say, table

models = App(name="models", help="List, show, add, export and rank the models of the library.")


@models.default
@models.command(name="list")
def list_models() -> int:
    """List the library."""
    table(
        [
            {
                "name": name,
                "marker": card.about.marker,
                "tissue": f"{card.about.organism} {card.about.tissue}".strip(),
                "images": len(card.training.images),
                "f1": card.verdict.f1,
                "validated": card.verdict.validated,
            }
            for name, card in celljury.list_models().items()
        ]
    )
    return DONE


@models.command
def show(model: options.Model, /) -> int:
    """Show a model's card."""
    card = celljury.model_card(model)
    plan, training, verdict = card.plan, card.training, card.verdict
    scale = f"{plan.pixel_size_um:.3g} µm per pixel" if plan.pixel_size_um else "pixel size unknown"
    say(card.name, *(f"  {key}: {value}" for key, value in card.about.model_dump().items() if value))
    say(
        f"  scale: cells of {plan.cell_diameter_px:.0f} px across, at least {plan.min_area_px:.0f} px in area; {scale}"
    )
    start = f"from {training.started_from}" if training.started_from else "from scratch"
    say(
        f"  training: {plural(len(training.images), 'image')}, {plural(len(training.raters), 'rater')}; "
        f"recipe {training.recipe}, {training.steps} steps {start}, seed {training.seed}"
    )
    say(verdict.summary)
    raters = [
        {"": name, "f1": f1, "f1_vs_others": verdict.raters_vs_others.get(name)}
        for name, f1 in verdict.raters.items()
    ]
    table([{"": "model", "f1": verdict.f1, "f1_vs_others": verdict.f1_vs_others}, *raters])
    return DONE


@models.command
def add(source: Path, /, *, name: str | None = None) -> int:
    """Add a model to your library.

    Args:
        source: A model's folder, or a zip file of one.
        name: Its name in the library; by default that of the source.
    """
    say(f"Added: {celljury.add_model(source, name)}")
    return DONE


@models.command
def export(
    model: options.Model,
    /,
    *,
    out: Annotated[Path, Parameter(name=["--out", "-o"])],
    bioimageio: bool = False,
) -> int:
    """Write a model as a zip file.

    Args:
        out: The file to write.
        bioimageio: Write a bioimage.io package, for other programs.
    """
    say(f"Wrote {celljury.export_model(model, out, bioimageio=bioimageio)}")
    return DONE


@models.command
def rank(
    images: options.Images,
    raters: options.Raters,
    /,
    *,
    ignore: options.Ignore = None,
    channel: options.Channel = None,
    pixel_size: options.PixelSize = None,
) -> int:
    """Rank the library on a few annotated images."""
    with progress_display() as progress:
        verdicts = celljury.rank_models(
            images, raters, ignore=ignore, channel=channel, pixel_size_um=pixel_size, progress=progress
        )
    table(
        [
            {
                "name": name,
                "f1": verdict.f1,
                "needed": verdict.bound,
                "count_error": verdict.count_error,
                "validated": verdict.validated,
            }
            for name, verdict in verdicts.items()
            if verdict
        ]
    )
    say(
        *(
            f"{name} was trained on these images, so they cannot rank it."
            for name, verdict in verdicts.items()
            if not verdict
        )
    )
    return DONE


def transfer(
    images: options.Images,
    raters: options.Raters,
    /,
    *,
    out: options.Out,
    start: Annotated[str, Parameter(name="--from")] = "cfos",
    seed: int = 0,
    ignore: options.Ignore = None,
    samples: Path | None = None,
    channel: options.Channel = None,
    pixel_size: options.PixelSize = None,
    steps: int | None = None,
    device: options.Device = "auto",
) -> int:
    """Compare training from scratch, fine-tuning a model, and using it frozen.

    Args:
        start: The model to fine-tune and to use frozen.
        samples: A sample sheet, so that each animal's images stay in one fold.
        steps: Steps from scratch; fine-tuning takes a third.
    """
    with progress_display() as progress:
        result = celljury.compare_transfer(
            images,
            raters,
            out,
            start=start,
            seed=seed,
            ignore=ignore,
            samples=samples,
            channel=channel,
            pixel_size_um=pixel_size,
            steps=steps,
            device=device,
            progress=progress,
        )
    table(result.to_dict("records"))
    say(f"Learning curves and the three models: {out}")
    return DONE


def data(
    lab: str | None = None,
    /,
    *,
    out: Annotated[Path | None, Parameter(name=["--out", "-o"])] = None,
    source: str | None = None,
) -> int:
    """Download one of the article's public labs as a study, or list them.

    Args:
        lab: The lab to download.
        out: A new folder; by default the lab's name.
        source: The address of a mirror of the authors' files.
    """
    from celljury.workflow.data import LABS, SOURCE

    if lab is None:
        table([{"lab": name, "marker": marker, "shows": shows} for name, (marker, shows, _) in LABS.items()])
        return DONE
    with progress_display() as progress:
        folder = celljury.download_lab(lab, out or lab, source=source or SOURCE, progress=progress)
    say(f"Downloaded and checked. Next: celljury run {folder}")
    return DONE


COMMANDS = (models, transfer, data)
