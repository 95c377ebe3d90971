"""The queue's pictures, each with its evidence as a layer of its own."""

import hashlib
import io
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Lock

from PIL import Image

from forgery_ray import storage
from forgery_ray.detectors.architectures import detector_class
from forgery_ray.detectors.bundle import load_model, locate
from forgery_ray.detectors.maps import Map, Mapper
from forgery_ray.detectors.openvino_runtime import export
from forgery_ray.detectors.panel import Panel
from forgery_ray.errors import ForgeryRayError, ItemError
from forgery_ray.images.decode import MAX_BYTES, decode
from forgery_ray.images.picture import Picture
from forgery_ray.iteration import batched
from forgery_ray.reporting.overlays import fitted, overlay
from forgery_ray.reporting.review_queue import File
from forgery_ray.runs.summary import RunSummary
from forgery_ray.sources import contents
from forgery_ray.sources.inputs import open_source
from forgery_ray.sources.source import PLACE

log = logging.getLogger(__name__)

LONGEST_SIDE = 600
MOST_BYTES = 8 * 2**20  # A third more in the page.
MOST_PICTURES, THREADS = 1000, 4


def thumbnails(
    files: Sequence[File], summary: RunSummary, folder: str
) -> Iterator[tuple[bytes, bytes] | str]:
    """For as many of the first files as fit: a picture and its overlay in WebP, or why there is none."""
    files, size = files[:MOST_PICTURES], 0
    artist = _Artist(summary, _places(files, summary, folder), {file["detector"] for file in files})
    with ThreadPoolExecutor(THREADS) as threads:
        for batch in batched(files, 4 * THREADS):
            for drawn in threads.map(artist.draw, batch):
                size += sum(map(len, drawn))
                if size > MOST_BYTES:
                    return
                yield drawn


class _Artist:
    def __init__(self, summary: RunSummary, places: dict[str, contents.Place], fired: set[str]) -> None:
        self._places, self._shards, self._lock = places, contents.StreamedShards(storage.DEADLINE), Lock()
        self._panels: dict[str, tuple[Panel, Mapper]] = {}
        for name, about in summary.detectors.items():
            if name not in fired or not detector_class(about.architecture).has_map:
                continue  # The row holds the regions.
            with suppress(ForgeryRayError):
                model = load_model(locate(about.bundle), name)
                if model.card.weights.sha256 == about.weights_sha256:
                    self._panels[name] = Panel.compiled([model.card], [export(model)]), Mapper([model])
            if name not in self._panels:
                log.warning(
                    "%s no longer has the run's %s weights, so there are no maps.", about.bundle, name
                )

    def draw(self, file: File) -> tuple[bytes, bytes] | str:
        try:
            content = self._content(file["uri"])
            if hashlib.sha256(content).hexdigest() != file["sha256"]:
                return "The file has changed since it was screened."
            picture = decode(content).picture
        except ItemError as error:
            return f"The file could not be read again ({error.code})."
        shown = fitted(picture, min(LONGEST_SIDE, max(picture.width, picture.height)))
        regions = [tuple(region.values()) for region in file["regions"]]
        heat = self._heat(file["detector"], picture, shown.size)
        layer = overlay(shown.size, (picture.width, picture.height), file["detector"], regions, heat)
        return _webp(shown), _webp(layer) if layer.getbbox() else b""

    def _content(self, uri: str) -> bytes:
        place = self._places.get(uri, {})
        if contents.is_streamed(place):
            with self._lock:
                return self._shards.fetch(place, MAX_BYTES).content or b""
        return contents.fetch(uri, place, MAX_BYTES, None, storage.DEADLINE).content or b""

    def _heat(self, detector: str, picture: Picture, size: tuple[int, int]) -> Map | None:
        if detector not in self._panels:
            return None
        panel, mapper = self._panels[detector]
        looks = panel.look(picture)
        with self._lock:
            result = panel.judge([looks])[0].get(detector)
            return mapper(detector, result, (picture.width, picture.height), size) if result else None


def _places(files: Sequence[File], summary: RunSummary, folder: str) -> dict[str, contents.Place]:
    """Only the listing knows where in its shard a member is."""
    wanted, places = {file["uri"] for file in files}, {}
    if summary.is_sharded:
        with suppress(ForgeryRayError):  # Each picture then says that it could not be read.
            for item in open_source(
                summary.settings["input"], folder, summary.settings["labels"], True
            ).items():
                if item["uri"] in wanted:
                    places[item["uri"]] = dict.fromkeys(PLACE.type.names) | (item.get(PLACE.name) or {})
                if len(places) == len(wanted):
                    break
    return places


def _webp(image: Image.Image) -> bytes:
    content = io.BytesIO()
    image.save(content, "WEBP", quality=65, method=2)
    return content.getvalue()
