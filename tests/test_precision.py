"""Faster precisions and decoders must give the verdicts of fp32 on Pillow's pixels."""

import io
from dataclasses import replace

import numpy as np
import pytest
from making import encoded, photo, write_bundle
from PIL import Image

from forgery_ray.detectors import int8, quantisation
from forgery_ray.detectors.bundle import load_models
from forgery_ray.detectors.card import Card, Thresholds
from forgery_ray.detectors.openvino_runtime import export, read_network
from forgery_ray.detectors.panel import Panel
from forgery_ray.images.decode import decode
from forgery_ray.images.picture import Picture

PICTURES = [Picture(photo(seed, (96, 96), tint=seed * 37 % 100 - 50)) for seed in range(96)]
needs_int8 = pytest.mark.skipif(not int8.IS_SUPPORTED, reason="This processor has no 8-bit instructions")


def scores_of(panel, pictures):
    return np.array([own["ai_generated"].score for own in panel.judge(list(map(panel.look, pictures)))])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    bundle = write_bundle(tmp_path_factory.mktemp("dense"), ["ai_generated"], size=64)
    (plain,) = load_models(str(bundle), ["ai_generated"])
    card = quantisation.quantised_card(plain, PICTURES[:64])
    return replace(plain, card=Card.model_validate_json(card.model_dump_json()))


@needs_int8
def test_8_bits_move_other_images_scores_only_a_little(model):
    panel = Panel.compiled([model.card], [export(model)])
    gaps = scores_of(panel, PICTURES[64:]) - scores_of(Panel.in_torch([model], "cpu"), PICTURES[64:])
    assert (panel.runtime["precision"], len(model.card.int8.ranges)) == ("int8", 8)
    assert 1e-5 < np.abs(gaps).max() < 0.03


@needs_int8
def test_a_network_that_8_bits_would_blur_stays_in_floats(model, monkeypatch):
    monkeypatch.setattr(quantisation, "MOST_NOISE", 1e-6)
    assert quantisation.quantised_card(model, PICTURES[:64]).int8 is None


@needs_int8
def test_a_dark_sample_does_not_make_the_first_layer_clip_bright_pixels(model):
    graph, dark = export(model), [[picture.square(64)[None] // 4] for picture in PICTURES[:2]]
    first, *_ = int8.measured_ranges(read_network(graph), dark, 1).values()
    assert first == next(iter(model.card.int8.ranges.values()))


def test_a_score_beside_a_threshold_falls_on_the_same_side_as_in_fp32(model):
    graph, pictures = export(model), PICTURES[64:72]
    for picture, exact in zip(pictures, scores_of(Panel.in_torch([model], "cpu"), pictures), strict=True):
        for offset in (-2e-5, 2e-5):
            card = model.card.model_copy(update={"thresholds": Thresholds(review=exact + offset)})
            assert (scores_of(Panel.compiled([card], [graph]), [picture])[0] >= exact + offset) == (
                offset < 0
            )


@pytest.mark.parametrize(
    "options",
    [{"subsampling": 0}, {"subsampling": 1}, {"subsampling": 2}, {"progressive": True}, {"keep_rgb": True}],
)
def test_a_jpeg_has_exactly_pillows_pixels(options):
    content = encoded(photo(0, (333, 211)), "JPEG", **options)
    assert np.array_equal(decode(content).picture.pixels, Image.open(io.BytesIO(content)))
