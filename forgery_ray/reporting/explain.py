"""The `explain` job: one image's scores, and a picture of where they come from. It starts no Ray."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw

from forgery_ray import storage
from forgery_ray.detectors.bundle import load_models
from forgery_ray.detectors.card import Calibration, Card
from forgery_ray.detectors.maps import Map, Mapper
from forgery_ray.detectors.openvino_runtime import export
from forgery_ray.detectors.panel import Panel, Result
from forgery_ray.detectors.verdict import forgery_score, verdict
from forgery_ray.drawing.sheets import write_sheet
from forgery_ray.errors import ItemError, UsageError
from forgery_ray.images.decode import MAX_BYTES, decode
from forgery_ray.images.picture import Picture
from forgery_ray.settings import ExplainSettings

LONGEST_SIDE = 512
FILTERS_SHOWN = 6


@dataclass(frozen=True)
class Explanation:
    verdict: str | None
    forgery_score: float | None
    scores: dict[str, float | None]  # None where the detector abstains.
    regions: dict[str, dict[str, tuple[float, float]]]  # For an ensemble: each region's score and weight.


def explain_image(settings: ExplainSettings) -> Explanation:
    if settings.image in (settings.output, settings.activations):
        raise UsageError(f"The picture would replace {settings.image}; choose another name for it.")
    models = load_models(settings.models, settings.detectors)
    try:
        picture = decode(storage.read_bytes(settings.image, MAX_BYTES))[0]
    except ItemError as error:
        raise UsageError(f"{error} ({error.code})") from error
    panel = Panel.compiled([model.card for model in models], list(map(export, models)), settings.precision)
    (results,), mapper = panel.judge([panel.look(picture)]), Mapper(models)
    with storage.as_usage_error():
        if settings.activations:
            _draw_activations(settings.activations, results, mapper, settings.layer)
        if settings.output:
            _draw_evidence(settings.output, picture, results, mapper)
    scores = {detector: result.score for detector, result in results.items()}
    return Explanation(
        verdict(scores, panel.cards),
        forgery_score(scores, panel.cards),
        {detector: scores.get(detector) for detector in panel.cards},
        {
            name: _regions(own, panel.cards[name], mapper)
            for name, own in results.items()
            if own.finding.parts
        },
    )


def _regions(result: Result, card: Card, mapper: Mapper) -> dict[str, tuple[float, float]]:
    shares = mapper.network(card.detector).shares().tolist()  # type: ignore[operator]
    scores = map(Calibration().score, result.finding.parts.values())
    return dict(zip(result.finding.parts, zip(scores, shares, strict=True), strict=True))


def _draw_evidence(uri: str, picture: Picture, results: dict[str, Result], mapper: Mapper) -> None:
    frame, zoom = (picture.width, picture.height), LONGEST_SIDE / max(picture.width, picture.height)
    size = max(round(picture.width * zoom), 1), max(round(picture.height * zoom), 1)
    shown = picture.image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
    tiles = [(shown, "The image")]
    for detector, result in results.items():
        if (heat := mapper(detector, result, frame, size)) is None:
            tiles.append((shown, f"{detector} {result.score:.3f}\nThis backbone gives no map"))
            continue
        tile = _heated(shown, heat)
        pen, boxes = ImageDraw.Draw(tile), [np.multiply(box, zoom) for box in result.finding.regions]
        for box in boxes:
            pen.rectangle(box.tolist(), outline="cyan", width=2)
        if detector == "copy_move" and len(boxes) == 2:
            pen.line([tuple(box.reshape(2, 2).mean(0)) for box in boxes], "cyan", 2)
        kind = "Where it found traces" if boxes or heat.max() >= 0.5 else "No place stands out"
        kind = "Grad-CAM: where it looked, whatever the score" if detector in mapper.classifiers else kind
        tiles.append((tile, f"{detector} {result.score:.3f}\n{kind}"))
    write_sheet(uri, [tiles[:2], tiles[2:]] if tiles[2:] else [tiles], (max(size[0], 320), size[1]))


def _heated(image: Image.Image, heat: Map) -> Image.Image:
    grey = image.convert("L").convert("RGB")  # So that the only red is the map's.
    return Image.composite(
        Image.new("RGB", image.size, "red"), grey, Image.fromarray((heat * 160).astype(np.uint8))
    )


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
