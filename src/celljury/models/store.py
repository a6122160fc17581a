"""A model on disk: `card.json`, and one safetensors file per member. Loading never runs a model's code."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
import xxhash
from pydantic import ValidationError

from celljury.core.errors import InputError
from celljury.core.files import value_hash, write_bytes, write_text
from celljury.models.architecture import weight_shapes
from celljury.models.card import FORMAT_VERSION, Card, Member

CARD_FILE = "card.json"
_REMEDY = "Copy the model again from where it came, or train it anew."

Weights = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Model:
    """An ensemble: its card, and the weights of each of the card's members."""

    card: Card
    weights: tuple[Weights, ...]

    @property
    def fingerprint(self) -> str:
        """Equal for two models exactly when they give the same predictions."""
        card = self.card
        # A card may leave out the usual threshold, and is the same model with or without it.
        plan = card.plan.model_dump(exclude={"threshold"})
        plan |= card.plan.model_dump(include={"threshold"}, exclude_defaults=True)
        return value_hash([[m.weights_hash for m in card.members], plan, card.calibration, card.typical])


def weights_hash(weights: Weights) -> str:
    return xxhash.xxh3_128_hexdigest(safetensors.numpy.save(dict(weights)))


def save_model(model: Model, folder: Path) -> None:
    """The card is written last and names its weights by hash, so a half-written model is never taken for whole."""
    for member, weights in zip(model.card.members, model.weights, strict=True):
        write_bytes(folder / member.file, safetensors.numpy.save(dict(weights)))
    write_text(folder / CARD_FILE, model.card.model_dump_json(indent=1) + "\n")
    for stale in set(folder.glob("member-*.safetensors")) - {folder / m.file for m in model.card.members}:
        stale.unlink()


def load_card(folder: Path) -> Card:
    path = folder / CARD_FILE
    if not path.is_file():
        raise InputError(
            folder,
            f"This is not a celljury model: it has no {CARD_FILE}.",
            "Give the folder that `celljury train` wrote.",
        )
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(
                path,
                f"The model has format {content['format_version']}, from a newer celljury.",
                "Upgrade celljury.",
            )
        return Card.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            path, f"The card is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}.", _REMEDY
        ) from None
    except (ValueError, KeyError, TypeError):
        raise InputError(path, "This is not a celljury model card.", _REMEDY) from None


def load_model(folder: Path) -> Model:
    card = load_card(folder)
    return Model(card, tuple(_load_weights(folder / member.file, member, card) for member in card.members))


def _load_weights(path: Path, member: Member, card: Card) -> Weights:
    if not path.is_file():
        raise InputError(path, "This file of the model is missing.", _REMEDY)
    content = path.read_bytes()
    if xxhash.xxh3_128_hexdigest(content) != member.weights_hash:
        raise InputError(path, "The weights are damaged: they are not the ones that the card names.", _REMEDY)
    try:
        weights = safetensors.numpy.load(content)
    except safetensors.SafetensorError:
        raise InputError(path, "The weights are not in the safetensors format.", _REMEDY) from None
    if {name: array.shape for name, array in weights.items()} != weight_shapes(card.architecture):
        raise InputError(path, "The weights do not fit the network that the card describes.", _REMEDY)
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise InputError(path, "The weights hold values that are not numbers.", _REMEDY)
    return weights
