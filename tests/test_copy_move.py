"""The copy-move detector finds and measures copies, and its network learns from what is synthesised."""

import io

import cv2
import numpy as np
import pytest
import torch
from making import encoded, photo
from PIL import Image

from forgery_ray.detectors.copy_move import CopyMoveDetector, find_matches
from forgery_ray.detectors.match_evidence import Evidence
from forgery_ray.detectors.match_proposals import Warp
from forgery_ray.detectors.torch_runtime import build_network
from forgery_ray.images.picture import Picture
from forgery_ray.training.recipe import load_recipe
from forgery_ray.training.synthesis.copy_moves import copy_move_samples

RECIPE = load_recipe("default", "copy_move")
DETECTOR = CopyMoveDetector(RECIPE.preprocessing)
SOURCE, TARGET, RADIUS = 70 + 80j, 231 + 150j, 36


def grainy(pixels, seed):
    grain = np.random.default_rng(seed).normal(0, 4, (*np.shape(pixels)[:2], 1))
    return (pixels + grain).clip(0, 255).astype(np.uint8)


def with_copy(pixels, direct=1, mirrored=0):
    warp = Warp(direct, mirrored, TARGET - direct * SOURCE - mirrored * SOURCE.conjugate())
    moved = cv2.warpAffine(pixels, warp.matrix(), pixels.shape[1::-1], flags=cv2.INTER_CUBIC)
    y, x = np.indices(pixels.shape[:2])
    return np.where(abs(x + 1j * y - TARGET)[..., None] < RADIUS, moved, pixels)


def best_match(pixels):
    return max(find_matches(pixels), key=lambda match: match.evidence.area)


def picture(pixels):
    return Picture(Image.fromarray(pixels))


@pytest.mark.parametrize(
    ("direct", "mirrored"),
    [(1, 0), (0, -1), (np.exp(0.9j), 0), (1.5, 0), (0.7, 0), (1.3 * np.exp(0.4j), 0.1), (0, 1.2j)],
)
def test_a_copy_is_placed_within_half_a_pixel_after_jpeg(direct, mirrored):
    forged = Image.fromarray(with_copy(grainy(photo(1), 1), direct, mirrored))
    match = best_match(np.asarray(Image.open(io.BytesIO(encoded(forged, "JPEG", quality=85)))))
    assert min(abs(warp(np.array(SOURCE)) - TARGET) for warp in (match.warp, match.warp.inverse())) < 0.5
    assert match.evidence.is_mirrored == (direct == 0)
    assert len(match.region) > 1200


def test_an_untouched_picture_has_only_small_matches():
    assert len(best_match(grainy(photo(1), 1)).region) < 800


def test_a_look_alike_shares_less_grain_than_a_copy():
    scene = np.asarray(photo(2))
    copy, alike = best_match(with_copy(grainy(scene, 1))), best_match(grainy(with_copy(scene), 1))
    assert len(alike.region) > 3000
    assert copy.evidence.quiet_grain_correlation > alike.evidence.quiet_grain_correlation + 2


def test_a_copy_of_nothing_but_grain_is_found():
    match = best_match(with_copy(grainy(np.full((240, 320, 3), 120), 3)))
    assert abs(match.warp.shift) == pytest.approx(abs(TARGET - SOURCE), abs=0.2)


def test_tiles_repeat_all_around_a_match_and_a_copy_does_not():
    tiles = grainy(np.tile(np.asarray(photo(4))[:48, :48], (5, 7, 1)), 4)
    tiled, copied = best_match(tiles).evidence, best_match(with_copy(grainy(photo(4), 4))).evidence
    assert tiled.rival_votes > copied.rival_votes + 0.5
    assert tiled.midway_correlation > copied.midway_correlation + 1


def test_the_regions_are_in_the_pictures_own_pixels():
    large = Image.fromarray(with_copy(grainy(photo(5), 5))).resize((1280, 960), Image.Resampling.BICUBIC)
    views = DETECTOR.look(Picture(large))
    areas = views.inputs[:, Evidence._fields.index("area")]
    finding = DETECTOR.conclude(views, areas)
    centres = sorted((left + right) / 8 for left, _, right, _ in finding.regions)
    assert finding.logit == areas.max()
    assert centres[0] == pytest.approx(SOURCE.real, abs=RADIUS)
    assert centres[1] - centres[0] == pytest.approx((TARGET - SOURCE).real, abs=1)
    assert DETECTOR.conclude(views, areas - 100).regions == ()


def test_the_same_pixels_give_the_same_evidence():
    pixels = with_copy(grainy(photo(6), 6), 1.1j)
    assert np.array_equal(DETECTOR.look(picture(pixels)).inputs, DETECTOR.look(picture(pixels)).inputs)


@pytest.mark.parametrize("size", [(128, 128), (131, 1500), (1500, 128)])
@pytest.mark.parametrize("pattern", ["stripes", "ramp", "checks", "noise"])
def test_plain_patterns_are_judged(size, pattern):
    y, x = np.indices(size)
    noise = np.random.default_rng(0).integers(0, 256, size)
    grey = {"stripes": x // 4 % 2 * 255, "ramp": x, "checks": (x + y) % 2 * 255, "noise": noise}[pattern]
    inputs = DETECTOR.look(picture(np.dstack([grey.astype(np.uint8)] * 3))).inputs
    assert len(inputs) >= 2
    assert np.abs(inputs).max() < 12


def test_it_abstains_on_icons_and_blanks():
    assert DETECTOR.look(Picture(photo(0, (100, 100)))) is None
    assert DETECTOR.look(Picture(Image.new("RGB", (300, 300), "teal"))) is None


def test_every_picture_gives_samples():
    icon, rng = Picture(photo(0, (20, 9))), np.random.default_rng(0)
    assert len(list(copy_move_samples([(icon, False)], RECIPE, rng, True))) >= RECIPE.samples.per_image
    known = list(copy_move_samples([(icon, True)], RECIPE, rng, True))
    assert [target for _, target in known] == [1] * RECIPE.samples.per_image


def test_the_network_learns_from_synthesised_copies():
    photos = [(picture(grainy(photo(seed), seed)), False) for seed in range(12)]
    samples = copy_move_samples(photos, RECIPE, np.random.default_rng(0), True)
    inputs, targets = (torch.tensor(np.array(part, np.float32)) for part in zip(*samples, strict=True))
    torch.manual_seed(0)
    network = build_network(RECIPE.architecture, RECIPE.preprocessing)
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(60):
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(network(inputs), targets).backward()
        optimiser.step()
    untouched = grainy(photo(99), 99)
    honest, forged = (
        network(torch.from_numpy(DETECTOR.look(picture(pixels)).inputs)).max()
        for pixels in (untouched, with_copy(untouched, 0, -1))
    )
    assert honest < 0 < forged
