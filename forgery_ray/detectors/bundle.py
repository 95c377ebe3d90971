"""Bundles: folders that hold a card and safetensors weights for each detector."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from forgery_ray import storage
from forgery_ray.detectors.card import FORMAT_VERSION, Card, Weights
from forgery_ray.errors import UsageError
from forgery_ray.labels import DETECTORS, DetectorName
from forgery_ray.validation import validated

PACKAGED = str(Path(__file__).with_name("packaged"))


@dataclass(frozen=True)
class Model:
    """A trained detector, and the bundle that it came from."""

    card: Card
    weights: bytes
    bundle: str


def locate(bundle: str) -> str:
    return PACKAGED if bundle == "packaged" else storage.absolute(bundle)


def card_uri(bundle: str, detector: DetectorName) -> str:
    return storage.join(bundle, f"{detector}.json")


def detectors_in(bundle: str) -> list[DetectorName]:
    return [detector for detector in DETECTORS if storage.is_file(card_uri(bundle, detector))]


def load_models(bundle: str | None, detectors: Sequence[DetectorName] | None = None) -> list[Model]:
    """The chosen detectors from `bundle`, and from the packaged bundle those that it lacks."""
    with storage.as_usage_error():
        homes = dict.fromkeys(detectors_in(PACKAGED), PACKAGED)
        if bundle is not None:
            if not (own := detectors_in(bundle)):
                raise UsageError(f"{bundle} is not a bundle: there is no detector's card in it.")
            homes |= dict.fromkeys(own, bundle)
        wanted = [name for name in DETECTORS if name in (detectors or homes or DETECTORS)]
        if missing := [name for name in wanted if name not in homes]:
            raise UsageError(f"There are no trained weights for {missing[0]}; name a bundle with --models.")
        return [load_model(homes[name], name) for name in wanted]


def load_model(bundle: str, detector: DetectorName) -> Model:
    card = _read_card(bundle, detector)
    weights_uri = storage.join(bundle, card.weights.file)
    weights = storage.read_bytes(weights_uri)
    if hashlib.sha256(weights).hexdigest() != card.weights.sha256:
        raise UsageError(f"The bundle is damaged: {weights_uri} does not match the checksum on its card.")
    return Model(card, weights, bundle)


def describe_weights(detector: DetectorName, weights: bytes) -> Weights:
    digest = hashlib.sha256(weights).hexdigest()
    return Weights(file=f"{detector}-{digest[:12]}.safetensors", sha256=digest)


def check_can_add(bundle: str, detector: DetectorName, overwrite: bool) -> None:
    with storage.as_usage_error():
        storage.check_can_be_folder(bundle)
        if storage.is_file(card_uri(bundle, detector)) and not overwrite:
            raise UsageError(f"{bundle} already has a {detector} detector; pass --overwrite to replace it.")


def save_model(bundle: str, card: Card, weights: bytes) -> None:
    """Weights are named by content and the card goes last, so a kill leaves the old detector or the new."""
    try:
        replaced = _read_card(bundle, card.detector).weights.file
    except (UsageError, storage.StorageError):
        replaced = None
    storage.write_bytes(storage.join(bundle, card.weights.file), weights)
    storage.write_bytes(card_uri(bundle, card.detector), f"{card.model_dump_json(indent=2)}\n".encode())
    if replaced and replaced != card.weights.file:
        storage.delete(storage.join(bundle, replaced))


def model_version(cards: Iterable[Card]) -> str:
    """A hash of everything in the cards that can change a score or a verdict."""
    # Without defaults, so that a release which adds a field does not make every run a rescreen.
    content = [
        card.model_dump(mode="json", exclude_defaults=True, exclude={"training", "results"}) for card in cards
    ]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _read_card(bundle: str, detector: DetectorName) -> Card:
    uri = card_uri(bundle, detector)
    try:
        values = json.loads(storage.read_bytes(uri))
    except ValueError as error:
        raise UsageError(f"The bundle is damaged: {uri} is not JSON.") from error
    if isinstance(values, dict) and values.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise UsageError(f"{uri} has format {values['format_version']}, which needs a newer forgery-ray.")
    card = validated(Card, values, f"The card {uri} is damaged")
    if card.detector != detector:
        raise UsageError(f"The bundle is damaged: {uri} describes the {card.detector} detector.")
    return card
