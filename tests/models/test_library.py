"""What must hold for every model that ships, however it was trained."""

import numpy as np
import pytest

from celljury.inference.ensemble import Ensemble
from celljury.models.library import SHIPPED
from celljury.models.store import load_model
from celljury.objects.similarity import similarity
from celljury.simulate.tissue import outline, photograph, scatter


@pytest.mark.parametrize("folder", sorted(SHIPPED.iterdir()), ids=lambda folder: folder.name)
def test_noise_holds_no_cells(folder):
    ensemble, random, shape = Ensemble.of(load_model(folder)), np.random.default_rng(0), (512, 512)
    for noise in (random.normal(500, 20, shape), random.poisson(0.3, shape), random.poisson(30, shape)):
        assert len(ensemble.find(noise.astype(np.uint16)).cells) == 0


@pytest.mark.parametrize("diameter_px", [9, 15, 24])
def test_cfos_needs_no_pixel_size_within_its_stated_range(diameter_px):
    random, shape = np.random.default_rng(0), (512, 512)
    nuclei = scatter(shape, 60, random, diameter_px / 2, contrast=1.5)
    found = Ensemble.of(load_model(SHIPPED / "cfos")).find(photograph(nuclei, shape, random))
    assert similarity(outline(nuclei, shape), found.cells.labels()).f1() > 0.8
