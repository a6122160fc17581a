import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import torch

from celljury.inference.ensemble import Ensemble
from celljury.inference.levels import LINEAR_RANGE, measure_levels
from celljury.inference.runtime import onnx_runner
from celljury.models.architecture import Architecture
from celljury.models.plan import Plan
from celljury.models.recipes import RECIPES
from celljury.models.store import weights_hash
from celljury.objects.similarity import similarity
from celljury.training import fit as fitting
from celljury.training.atlas import Atlas
from celljury.training.crops import choose, cut
from celljury.training.device import choose_device
from celljury.training.fit import Job, fit
from celljury.training.loss import loss, loss_gradient
from celljury.training.optimiser import Muon
from celljury.training.targets import FOREGROUND, WEIGHT, Example, planes
from tests.scenes import section

PLAN = Plan(min_area_px=40, cell_diameter_px=14, zoom=1, intensity_range=(0, 1))
SMALL = replace(RECIPES["default"], batch=8, crop_px=48)
NARROW_PAPER = replace(
    RECIPES["paper"], architecture=Architecture(kind="paper", widths=(6, 8, 12)), crop_px=52
)


on_every_device = pytest.mark.parametrize("device", sorted({"cpu", choose_device().type}))


def atlas_of(*sections, recipe=SMALL, ignore=None, device="cpu"):
    examples = [
        Example(pixels, measure_levels([pixels]), Fraction(1), labels, labels > 0, ignore)
        for pixels, labels in sections
    ]
    return Atlas.of(
        [planes(example, published=recipe.published) for example in examples], torch.device(device)
    )


def draw(atlas, images, recipe, random):
    return cut(atlas, torch.from_numpy(choose(atlas, images, recipe, random)), recipe)


def fitted(job, atlas, path, score=lambda *_: math.nan, on_step=lambda _: None):
    return fit(job, atlas, score=score, on_step=on_step, state_file=path)


@pytest.mark.parametrize(("recipe", "steps"), [(SMALL, 120), (NARROW_PAPER, 250)], ids=["default", "paper"])
@on_every_device
def test_a_member_learns_to_find_the_cells_of_another_image(recipe, steps, device, tmp_path):
    atlas = atlas_of(section(1, count=40), section(2, count=40), recipe=recipe, device=device)
    weights = fitted(Job(recipe, steps, (0, 1), (0, 1)), atlas, tmp_path / "state").weights
    pixels, labels = section(3)
    found = Ensemble(recipe.architecture, PLAN, [onnx_runner(recipe.architecture, weights)]).find(pixels)
    assert similarity(labels, found.cells.labels()).f1() > 0.6


@on_every_device
@pytest.mark.parametrize("recipe", [SMALL, NARROW_PAPER], ids=["default", "paper"])
def test_training_repeats_exactly_also_when_it_was_interrupted(recipe, device, tmp_path, monkeypatch):
    """On CUDA, step 8 is replayed in one training and run directly in the other."""
    atlas, job = atlas_of(section(), recipe=recipe, device=device), Job(recipe, 12, (5, 1), (0,))
    expected = weights_hash(fitted(job, atlas, tmp_path / "a").weights)
    assert weights_hash(fitted(replace(job, seed=(6, 1)), atlas, tmp_path / "b").weights) != expected

    def interrupt(step):
        if step == 7:
            raise KeyboardInterrupt

    monkeypatch.setattr(fitting, "_SAVE_EVERY_S", -1)
    with pytest.raises(KeyboardInterrupt):
        fitted(job, atlas, tmp_path / "c", on_step=interrupt)
    steps = []
    assert weights_hash(fitted(job, atlas, tmp_path / "c", on_step=steps.append).weights) == expected
    assert steps[0] == 8


def test_a_training_goes_on_from_another_devices_state(tmp_path, monkeypatch):
    job, steps = Job(SMALL, 12, (5, 1), (0,)), []
    monkeypatch.setattr(fitting, "_SAVE_EVERY_S", -1)
    for device, last in (("cpu", 4), (choose_device().type, 8), ("cpu", 12)):

        def interrupt(step, last=last):
            steps.append(step)
            if step == last:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            fitted(job, atlas_of(section(), device=device), tmp_path / "state", on_step=interrupt)
    assert steps == list(range(1, 13))


def test_only_the_published_recipe_returns_its_best_checkpoint(tmp_path):
    for recipe, chosen in ((NARROW_PAPER, 3), (SMALL, 6)):
        seen = {}

        def score(step, weights, seen=seen):
            seen[step] = weights_hash(weights)
            return 0.9 if step == 3 else 0.5

        result = fitted(
            Job(recipe, 6, (0, 1), (0,)), atlas_of(section(), recipe=recipe), tmp_path / recipe.name, score
        )
        assert weights_hash(result.weights) == seen[chosen]


def test_crops_come_only_from_the_members_own_images():
    pixels, labels = section()
    atlas = atlas_of((pixels, labels), (pixels, labels * 0))
    cells = [
        sum(draw(atlas, [image], SMALL, np.random.default_rng(n))[1][FOREGROUND].sum() for n in range(10))
        for image in (0, 1)
    ]
    assert cells[0] > 0
    assert cells[1] == 0


def test_dimmed_crops_have_fainter_cells_and_the_roughness_that_prediction_scales_to():
    recipe = replace(SMALL, batch=200, crop_px=64, log_gain=0, dims=True)
    images, targets = draw(atlas_of(section(count=6)), [0], recipe, np.random.default_rng(0))
    values, cells = images[:, 0].sinh().numpy(), targets[FOREGROUND].numpy() > 0.5
    plain, dim = (np.median(values[half][cells[half]]) for half in (slice(100), slice(100, None)))
    assert 0.45 < dim / plain < 0.8
    roughness = [measure_levels([crop]).roughness * LINEAR_RANGE for crop in values]
    assert np.median(roughness[100:]) == pytest.approx(np.median(roughness[:100]), rel=0.1)


def test_ignored_pixels_teach_nothing():
    pixels, labels = section()
    atlas = atlas_of((pixels, labels), ignore=labels > 0)
    crops = draw(atlas, [0], SMALL, np.random.default_rng(0))[1]
    assert (crops[FOREGROUND] > 0).any()
    assert not crops[WEIGHT][crops[FOREGROUND] > 0].any()


def test_the_gradient_is_that_of_the_loss():
    torch.manual_seed(0)
    logits, crops = torch.randn(3, 2, 5, 5, requires_grad=True), torch.rand(4, 3, 5, 5)
    loss(logits, crops).backward()
    torch.testing.assert_close(loss_gradient(logits, crops), logits.grad)


def test_muon_steps_as_torchs_own_does():
    torch.manual_seed(0)
    gradient = torch.randn(8, 4, 3, 3).contiguous(memory_format=torch.channels_last)
    ours, theirs = torch.nn.Parameter(torch.zeros_like(gradient)), torch.nn.Parameter(torch.zeros(8, 36))
    ours.grad, theirs.grad = gradient, gradient.flatten(1)
    Muon([ours], 1, 0).step()
    torch.optim.Muon([theirs], 1, 0, momentum=0.9).step()
    torch.testing.assert_close(ours.flatten(1), theirs, atol=0.03, rtol=0)
