"""The packaged detectors, on the photographs that scikit-learn ships. They never learnt from those."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from commands import command, run
from making import encoded, photo
from PIL import Image
from sklearn.datasets import load_sample_images

from forgery_ray.detectors.bundle import PACKAGED, load_model, load_models
from forgery_ray.detectors.panel import Panel
from forgery_ray.images.decode import decode
from forgery_ray.images.picture import Picture
from forgery_ray.labels import DETECTORS


@pytest.fixture(scope="module")
def panel():
    from forgery_ray.detectors.openvino_runtime import export

    models = load_models(None)
    return Panel.compiled([model.card for model in models], [export(model) for model in models])


@pytest.fixture(scope="module")
def photos():
    return [Image.fromarray(pixels) for pixels in load_sample_images().images]


def judged(panel, image):
    picture = decode(image)[0] if isinstance(image, bytes) else Picture(image)
    return panel.judge([panel.look(picture)])[0]


def scores(panel, image):
    return {detector: result.score for detector, result in judged(panel, image).items()}


def test_the_bundle_is_small_calibrated_and_names_no_machine():
    assert sum(path.stat().st_size for path in Path(PACKAGED).iterdir()) < 40e6
    for model in load_models(None):
        assert 0 < model.card.thresholds.review < model.card.thresholds.flag < 1
        assert '"/' not in model.card.model_dump_json()


def test_a_bundle_is_completed_from_the_packaged_one(bundle, tmp_path):
    for path in bundle.glob("copy_move*"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    assert [model.bundle for model in load_models(str(tmp_path))] == [PACKAGED, str(tmp_path), PACKAGED]


def test_compiled_scores_agree_with_fp32_torch(panel, photos):
    reference = Panel.in_torch(load_models(None), "cpu")
    for image in photos:
        assert scores(panel, image) == pytest.approx(scores(reference, image), abs=0.03)


def test_scores_depend_on_the_pixels_alone(panel, photos):
    exif = Image.Exif()
    exif[305] = "Adobe Photoshop"
    jpeg = encoded(photos[0], "JPEG", exif=exif)
    assert set(scores(panel, jpeg)) == set(DETECTORS)
    assert scores(panel, jpeg) == scores(panel, encoded(Image.fromarray(decode(jpeg)[0].pixels)))


@pytest.mark.parametrize(
    "image", [photo(0, (64, 64)), photo(0, (4000, 20)), Image.new("RGB", (500, 400), "teal")]
)
def test_they_abstain_on_icons_strips_and_blanks(panel, image):
    assert judged(panel, image) == {}


def test_detail_counts_in_any_channel_and_direction(panel, photos):
    pixels = np.asarray(photos[0])
    for odd in (pixels * np.uint8([1, 0, 1]), pixels[:, :1].repeat(640, 1)):
        assert set(judged(panel, Image.fromarray(odd))) == set(DETECTORS)


@pytest.mark.parametrize("size", [(128, 128), (129, 1001), (193, 135), (2600, 1900)])
def test_regions_and_maps_fit_any_frame(panel, size):
    results = judged(panel, photo(0, (320, 240)).effect_spread(3).resize(size, Image.Resampling.NEAREST))
    assert np.isfinite(results["splice"].finding.evidence).all()
    for left, top, right, bottom in (box for result in results.values() for box in result.finding.regions):
        assert 0 <= left < right <= size[0]
        assert 0 <= top < bottom <= size[1]


def before_and_after_a_splice(panel, photos, scale):
    scene, donor = (image.resize((640 * scale, 427 * scale)) for image in reversed(photos))
    forged = scene.copy()
    forged.paste(donor.crop(tuple(scale * np.array([150, 150, 250, 240]))), (520 * scale, 320 * scale))
    return judged(panel, scene)["splice"], judged(panel, forged)["splice"]


def test_a_splice_in_the_far_corner_is_raised_and_outlined(panel, photos):
    before, after = before_and_after_a_splice(panel, photos, 1)
    assert before.score < panel.cards["splice"].thresholds.review < after.score
    assert after.finding.regions[0] == pytest.approx((520, 320, 620, 410), abs=16)


def test_a_seam_in_a_shrunk_frame_is_placed_on_the_original(panel, photos):
    before, after = before_and_after_a_splice(panel, photos, 3)
    assert before.score < after.score
    left, top, right, bottom = np.divide(after.finding.regions[0], 3)
    assert 504 < left < right < 636
    assert 304 < top < bottom < 426


def test_the_demo_needs_no_bundle_and_tells_forgeries_apart(head, tmp_path):
    demo = run(command("demo", tmp_path), head.variables)
    assert demo.returncode == 0, demo.stderr
    figures = json.loads((tmp_path / "run/metrics.json").read_text())["overall"]
    assert min(figures[name]["roc_auc"] for name in ("splice", "copy_move", "combined")) > 0.8


def test_unlabelled_photographs_adapt_a_detector(head, dataset, tmp_path):
    photos = dataset.parent / "images/authentic"
    job = run(command("train", photos, tmp_path, "--detector", "splice", "--epochs", "1"), head.variables)
    assert job.returncode == 0, job.stderr
    adapted, packaged = load_model(str(tmp_path), "splice"), load_model(PACKAGED, "splice")
    assert (adapted.card.thresholds.flag, adapted.weights == packaged.weights) == (None, False)
    unscaled = math.log(adapted.card.thresholds.review / (1 - adapted.card.thresholds.review))
    assert packaged.card.calibration.score(unscaled) == pytest.approx(packaged.card.thresholds.review)
    assert adapted.card.results["validation"]["auc"] > 0.7
