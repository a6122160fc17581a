from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from celljury.inference import quality
from celljury.inference.confidence import calibrate, confidence
from celljury.inference.ensemble import Ensemble
from celljury.inference.levels import measure_levels
from celljury.inference.runtime import onnx_runner
from celljury.models.architecture import Architecture
from celljury.models.recipes import RECIPES
from celljury.models.store import load_model
from celljury.objects.similarity import similarity
from celljury.training.device import choose_device, torch_runner
from celljury.training.network import Network
from tests.scenes import discs, section

PIXELS, LABELS = section(count=25)
ARCHITECTURES = [
    RECIPES["default"].architecture,
    RECIPES["thorough"].architecture,
    Architecture(kind="paper", widths=(3, 4, 5)),
]


@pytest.fixture(scope="module")
def ensemble(model_folder):
    return Ensemble.of(load_model(model_folder))


def random_weights(architecture):
    random = np.random.default_rng(0)
    return {
        name: array
        if name.endswith("weight")
        else array + random.uniform(0, 0.3, array.shape).astype(np.float16)
        for name, array in Network(architecture).weights().items()
    }


@pytest.mark.parametrize("architecture", ARCHITECTURES, ids=lambda a: str(a.widths))
def test_onnx_runtime_and_torch_agree(architecture):
    weights, side = random_weights(architecture), architecture.input_side_px(64)
    image = np.random.default_rng(1).standard_normal((side, side), np.float32)
    ours, theirs = (
        onnx_runner(architecture, weights)(image),
        torch_runner(architecture, weights, choose_device())(image),
    )
    assert np.ptp(ours) > 5
    assert np.abs(ours.astype(int) - theirs).max() <= 1


@pytest.mark.parametrize("architecture", ARCHITECTURES[:2], ids=lambda a: str(a.widths))
def test_no_pixel_beyond_the_stated_reach_has_a_say(architecture):
    network = Network(architecture).eval()
    for at in range(96, 96 + architecture.stride_px, 3):
        image = torch.randn(1, 1, 208, 208, requires_grad=True)
        network(image)[0, 0, at, at].backward()
        assert (image.grad[0, 0].nonzero() - at).abs().max() <= architecture.reach_px


def test_it_finds_the_cells_and_keeps_touching_ones_apart(ensemble):
    assert similarity(LABELS, ensemble.find(PIXELS).cells.labels()).f1() > 0.9
    pair = discs((96, 96), (48, 41, 7), (48, 54, 7))
    pixels = cv2.GaussianBlur(100 + 100.0 * (pair > 0), (0, 0), 1) + np.random.default_rng(0).normal(
        0, 15, pair.shape
    )
    assert len(ensemble.find(pixels).cells) == 2


@settings(max_examples=8)
@given(st.integers(50, 200), st.sampled_from([None, 0.31, 0.9]))
def test_tiles_leave_no_seam(ensemble, tile_px, pixel_size_um):
    pixels = PIXELS[:233, :251]
    tiled, whole = ensemble.find(pixels, pixel_size_um, tile_px=tile_px), ensemble.find(pixels, pixel_size_um)
    assert np.array_equal(tiled.cells.labels(), whole.cells.labels())


@pytest.mark.parametrize("shape", [(37, 53), (1, 1), (3, 200)])
def test_any_size_works(ensemble, shape):
    assert ensemble.find(PIXELS[: shape[0], : shape[1]]).cells.shape == shape


@pytest.mark.parametrize(
    "background",
    [
        lambda random: random.normal(100, 5, (256, 256)),
        lambda random: random.poisson(0.3, (256, 256)),
        lambda random: random.normal(9, 0.3, (256, 256)).round(),
        lambda random: np.full((256, 256), 7),
        lambda random: section(count=0)[0],
    ],
)
def test_no_invented_cells(ensemble, background):
    assert len(ensemble.find(background(np.random.default_rng(0))).cells) == 0


def test_two_nuclei_in_noise_are_two(ensemble):
    pixels = (
        30
        + 50 * (discs((200, 200), (50, 60, 7), (140, 120, 7)) > 0)
        + np.random.default_rng(0).normal(0, 6, (200, 200))
    )
    assert len(ensemble.find(pixels).cells) == 2


@pytest.mark.parametrize(
    "stored",
    [
        lambda x: x.astype(np.uint16) * 16,
        lambda x: x.astype(np.uint16) * 257,
        lambda x: x.astype(np.uint16) + 32768,
        lambda x: x / np.float32(255),
    ],
    ids=["12 bit", "16 bit", "offset", "float"],
)
def test_no_silent_change_of_scale(ensemble, stored):
    eight_bit = (PIXELS // 16).astype(np.uint8)
    match = similarity(
        ensemble.find(eight_bit).cells.labels(), ensemble.find(stored(eight_bit)).cells.labels()
    )
    assert match.f1(0.95) == 1


def test_the_pixel_size_is_matched_to_the_models(ensemble):
    fine = PIXELS.repeat(3, axis=0).repeat(3, axis=1)
    assert similarity(LABELS, ensemble.find(fine, 0.62 / 3).cells.labels()[1::3, 1::3]).f1() > 0.9
    assert similarity(LABELS, ensemble.find(fine).cells.labels()[1::3, 1::3]).f1() < 0.5


def test_neither_cells_nor_padding_set_the_intensity_scale():
    random = np.random.default_rng(0)
    empty = random.normal(100, 8, (512, 512))
    dense = empty + 60 * (section(shape=(512, 512), count=80)[1] > 0)
    expected = measure_levels([empty]).roughness
    assert measure_levels([dense]).roughness == pytest.approx(expected, rel=0.25)
    assert measure_levels([np.pad(empty, (0, 700))]).roughness == pytest.approx(expected, rel=0.01)


def test_a_stricter_threshold_finds_a_part_of_what_a_looser_one_finds(ensemble):
    found = ensemble.find(section(contrast=0.35, count=60)[0], variants=True)
    strict, loose = found.variants["stricter threshold"], found.variants["looser threshold"]
    assert set(strict.index) <= set(found.cells.index) <= set(loose.index)
    assert len(strict) < len(loose)
    assert found.disagreement.max() > 0


def test_a_model_counts_by_the_threshold_on_its_card(ensemble):
    maps = np.zeros((1, 2, 40, 40), np.uint8)
    maps[0, 0, 10:25, 10:25] = round(0.7 * 255)
    counts = [
        len(
            replace(ensemble, plan=ensemble.plan.model_copy(update={"threshold": cut}))
            .detect(maps, None)
            .cells
        )
        for cut in (0.68, 0.72)
    ]
    assert counts == [1, 0]
    assert ensemble.plan.threshold == 0.62  # the stored card states none


def test_calibration_recovers_the_true_chances():
    random = np.random.default_rng(0)
    evidence = np.column_stack([np.ones(20_000), random.normal(1, 1, 20_000), random.random(20_000)])
    right = random.random(20_000) < 1 / (1 + np.exp(-evidence @ [-0.5, 2, -1]))
    assert calibrate(evidence, right) == pytest.approx((-0.5, 2, -1), abs=0.15)
    assert confidence(evidence, (-0.5, 2, -1)).mean() == pytest.approx(right.mean(), abs=0.01)


@pytest.mark.parametrize(
    ("pixels", "flagged"),
    [
        (section(7, (512, 512), 60, 0.9)[0], False),
        (section(8, (512, 512), 0)[0], False),
        (cv2.GaussianBlur(section(7, (512, 512), 60, 0.9)[0], (0, 0), 3), True),
        (section(7, (512, 512), 60, 0.9)[0].clip(0, 600), True),
    ],
    ids=["sound", "empty", "blurred", "saturated"],
)
def test_image_quality(ensemble, model_folder, pixels, flagged):
    features = quality.features(pixels, measure_levels([pixels]), ensemble.find(pixels), ensemble.plan, None)
    assert bool(quality.assess(features, load_model(model_folder).card.typical).flag) == flagged
