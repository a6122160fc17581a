import json
import pickle
import shutil

import numpy as np
import pytest
import xxhash

from celljury import InputError
from celljury.models.library import SHIPPED, library
from celljury.models.plan import derive_plan
from celljury.models.store import load_model, save_model


@pytest.fixture
def copy(model_folder, tmp_path):
    return shutil.copytree(model_folder, tmp_path / "model")


def edit_card(folder, change):
    card = json.loads((folder / "card.json").read_text())
    change(card)
    (folder / "card.json").write_text(json.dumps(card))


def test_a_model_of_format_1_opens_whole(model_folder, tmp_path):
    model = load_model(model_folder)
    save_model(model, tmp_path)
    stored = json.loads((model_folder / "card.json").read_text())
    assert stored["format_version"] == 1
    saved = json.loads((tmp_path / "card.json").read_text())
    assert saved.items() >= (stored | {"plan": stored["plan"] | {"threshold": 0.62}}).items()
    assert load_model(tmp_path).fingerprint == model.fingerprint


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "card.json").unlink(), "not a celljury model"),
        (lambda folder: (folder / "card.json").write_text("[1,"), "not a celljury model card"),
        (lambda folder: (folder / "member-2.safetensors").unlink(), "missing"),
        (lambda folder: (folder / "member-2.safetensors").write_bytes(b"cut"), "damaged"),
        (lambda folder: edit_card(folder, lambda card: card.update(format_version=99)), "newer"),
        (lambda folder: edit_card(folder, lambda card: card["plan"].update(zoom=1e9)), "plan.zoom"),
        (
            lambda folder: edit_card(folder, lambda card: card["architecture"].update(widths=[8, 8])),
            "do not fit",
        ),
    ],
)
def test_a_damaged_model_is_refused_with_the_cause(copy, damage, cause):
    damage(copy)
    with pytest.raises(InputError, match=cause):
        load_model(copy)


def test_a_pickle_in_place_of_weights_is_not_run(copy, tmp_path):
    class Intruder:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    content = pickle.dumps(Intruder())
    (copy / "member-1.safetensors").write_bytes(content)
    edit_card(copy, lambda card: card["members"][0].update(weights_hash=xxhash.xxh3_128_hexdigest(content)))
    with pytest.raises(InputError, match="safetensors"):
        load_model(copy)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("area_px", "zoom"), [(154, 1), (415, 0.5), (26, 2)])
def test_the_plan_brings_cells_to_a_standard_size(area_px, zoom):
    plan = derive_plan(np.full(9, area_px), 20, 0.5, [(10, 30)], threshold=0.68)
    assert plan.zoom_for(None) == plan.zoom_for(0.5) == zoom
    assert plan.zoom_for(1.0) == 2 * zoom
    assert plan.min_area_for(1.0) == 5


def test_the_shipped_models_are_validated_credited_and_small():
    assert set(library()) == {
        "cfos",
        "cfos-hippocampus",
        "cfos-thalamus",
        "cfos-amygdala",
        "gaba-zebrafish",
        "parvalbumin",
    }
    for folder in library().values():
        card = load_model(folder).card
        assert card.verdict.validated
        assert all(card.about.model_dump().values())
        assert card.training.images
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 15e6
