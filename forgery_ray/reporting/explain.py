"""The `explain` job: one image's scores, and a picture of where they come from. It starts no Ray."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from PIL import Image

from forgery_ray import storage
from forgery_ray.detectors.bundle import load_models
from forgery_ray.detectors.card import Calibration
from forgery_ray.detectors.maps import Mapper
from forgery_ray.detectors.openvino_runtime import export
from forgery_ray.detectors.panel import Panel, Result
from forgery_ray.detectors.verdict import Judgement, judgement
from forgery_ray.drawing.sheets import write_sheet
from forgery_ray.errors import ItemError, UsageError
from forgery_ray.images import provenance
from forgery_ray.images.decode import MAX_BYTES, decode
from forgery_ray.images.picture import Picture
from forgery_ray.reporting.overlays import fitted, overlay
from forgery_ray.settings import ExplainSettings

LONGEST_SIDE = 512
FILTERS_SHOWN = 6


@dataclass(frozen=True)
class Explanation(Judgement):
    scores: dict[str, float | None]  # None where the detector abstains.
    parts: dict[str, dict[str, tuple[float, float]]]  # For an ensemble: each region's score and weight.


def explain_image(settings: ExplainSettings) -> Explanation:
    if settings.image in (settings.output, settings.activations):
        raise UsageError(f"The picture would replace {settings.image}; choose another name for it.")
    models = load_models(settings.models, settings.detectors)
    try:
        content = storage.read_bytes(settings.image, MAX_BYTES)
        picture, _, xmp = decode(content)
    except ItemError as error:
        raise UsageError(f"{error} ({error.code})") from error
    panel = Panel.compiled([model.card for model in models], list(map(export, models)), settings.precision)
    (results,), mapper = panel.judge([panel.look(picture)]), Mapper(models)
    with storage.as_usage_error():
        if settings.activations:
            _draw_activations(settings.activations, results, mapper, settings.layer)
        if settings.output:
            _draw_evidence(settings.output, picture, results, mapper)
    credentials = provenance.read_credentials(content)
    return Explanation(
        **vars(judgement(results, panel.cards, credentials, provenance.xmp_declares_ai(xmp))),
        scores={name: results[name].score if name in results else None for name in panel.cards},
        parts={name: _parts(own, mapper.network(name)) for name, own in results.items() if own.finding.parts},
    )


def _parts(result: Result, ensemble: Any) -> dict[str, tuple[float, float]]:
    shares = ensemble.shares().tolist()
    scores = map(Calibration().score, result.finding.parts.values())
    return dict(zip(result.finding.parts, zip(scores, shares, strict=True), strict=True))


def _draw_evidence(uri: str, picture: Picture, results: dict[str, Result], mapper: Mapper) -> None:
    shown, frame = fitted(picture, LONGEST_SIDE), (picture.width, picture.height)
    size = shown.size
    tiles = [(shown, "The image")]
    for detector, result in results.items():
        if (heat := mapper(detector, result, frame, size)) is None:
            tiles.append((shown, f"{detector} {result.score:.3f}\nThis backbone gives no map"))
            continue
        boxes = result.finding.regions
        tile = shown.convert("L").convert("RGBA")  # So that the only red is the map's.
        tile.alpha_composite(overlay(size, frame, detector, boxes, heat))
        kind = "Where it found traces" if boxes or heat.max() >= 0.5 else "No place stands out"
        kind = "Grad-CAM: where it looked, whatever the score" if detector in mapper.classifiers else kind
        tiles.append((tile, f"{detector} {result.score:.3f}\n{kind}"))
    write_sheet(uri, [tiles[:2], tiles[2:]] if tiles[2:] else [tiles], (max(size[0], 320), size[1]))


def _draw_activations(uri: str, results: dict[str, Result], mapper: Mapper, layer: int) -> None:
    rows = []
    for detector in mapper.classifiers:
        maps = mapper.network(detector).activations(results[detector].views.inputs, layer)
        if maps is not None:
            levels = (255 * own / max(own.max(), 1e-12) for own in maps[:FILTERS_SHOWN])
            colours = (
                cv2.applyColorMap(own.astype(np.uint8), cv2.COLORMAP_VIRIDIS)[..., ::-1] for own in levels
            )
            caption = f"{detector}, convolution {layer}\nfilter {{}} of {len(maps)}"
            rows.append([(Image.fromarray(own), caption.format(n)) for n, own in enumerate(colours, 1)])
    if not rows:
        raise UsageError(
            f"Activation maps need a classifier with {layer} convolutions, such as a `paper` network."
        )
    write_sheet(uri, rows, (224, 224))
