"""The named ways to train a member."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from celljury.core.errors import InputError
from celljury.models.architecture import Architecture
from celljury.models.plan import USUAL_THRESHOLD


@dataclass(frozen=True)
class Recipe:
    name: str
    architecture: Architecture
    steps: int
    """Per member, from scratch and with plenty of outlines."""
    batch: int
    crop_px: int
    """The side of a crop's output."""
    log_gain: float = 0.3
    """Crops are made brighter or darker by up to this, as a logarithm."""
    zooms: tuple[float, float] = (0.82, 1.22)
    """The least and the most that crops are magnified."""
    dims: bool = False
    """Whether half of the crops look as if taken with less light. That frees a model from its labs' ratios of
    signal to noise, and so keeps it from learning how faint a cell one lab's raters accept."""
    threshold: float = USUAL_THRESHOLD
    """The probability that a cell must reach. It suits what the augmentation teaches."""

    @property
    def published(self) -> bool:
        """Whether targets, loss, augmentation, optimiser and checkpoints follow the article."""
        return self.architecture.kind == "paper"

    def fine_tuning(self, architecture: Architecture) -> Recipe:
        """For a trained start. A few images do not show how much brightness varies, so it is varied more."""
        return replace(self, architecture=architecture, log_gain=self.log_gain if self.published else 0.5)

    def steps_for(self, annotated_px: int, *, fine_tuning: bool) -> int:
        """Small images are learnt by heart sooner, and a trained start needs a third of the steps."""
        if self.published:
            return self.steps
        steps = self.steps * min(1, max(0.25, math.sqrt(annotated_px / _PLENTY_PX)))
        return round(steps / 3 if fine_tuning else steps)


_PLENTY_PX = 5e6

RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe("default", Architecture(kind="compact", widths=(16, 32, 64), stem=2), 2400, 16, 96),
        Recipe("thorough", Architecture(kind="compact", widths=(32, 48, 64, 96), stem=2), 8000, 16, 128),
        Recipe("paper", Architecture(kind="paper", widths=(64, 128, 256, 512, 1024)), 972, 4, 356),
    )
}

GENERAL = replace(
    RECIPES["default"], name="general", steps=5000, log_gain=0.15, zooms=(0.7, 1.9), dims=True, threshold=0.68
)
"""For a model of several labs, which must cope with the next lab's size of cells and its noise."""


def recipe_for(architecture: Architecture) -> Recipe:
    """The recipe that trains this network, or else one that can go on from it."""
    fitting = [recipe for recipe in RECIPES.values() if recipe.architecture.kind == architecture.kind]
    return next((recipe for recipe in fitting if recipe.architecture == architecture), fitting[0])


def recipe_named(name: str) -> Recipe:
    if name not in RECIPES:
        raise InputError(
            "recipe", f"There is no recipe named {name!r}.", f"Choose one of: {', '.join(RECIPES)}."
        )
    return RECIPES[name]
