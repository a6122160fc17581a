import numpy as np
import pytest
import tifffile

from celljury.images import find_images
from celljury.models.store import load_model
from celljury.workflow import loading


@pytest.mark.parametrize(
    ("device", "count", "cores", "expected"),
    [("auto", 1, 2, "cpu"), ("auto", 70, 2, "auto"), ("auto", 70, 16, "cpu"), ("cuda", 1, 2, "cuda")],
)
def test_a_gpu_is_started_only_if_asked_for_or_worth_it(
    device, count, cores, expected, model_folder, tmp_path, monkeypatch
):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((1024, 1024), np.uint8))
    monkeypatch.setattr(loading, "_gpu_likely", lambda: True)
    monkeypatch.setattr(loading, "cores", lambda: cores)
    monkeypatch.setattr(loading, "ensemble_on", lambda where, *_: where)
    images = find_images(tmp_path).images * count
    assert loading.local_loader(load_model(model_folder), device, images)() == expected
