import numpy as np
import pytest
import torch
from making import photo

from forgery_ray.images.picture import Picture
from forgery_ray.training.recipe import load_recipe
from forgery_ray.training.synthesis import autoencoders, edits, processing
from forgery_ray.training.synthesis.generated import generated_samples
from forgery_ray.training.synthesis.splices import splice_samples

SIZES = [(320, 240), (900, 130), (40, 30), (1, 1)]


@pytest.fixture
def small_autoencoder(monkeypatch, tmp_path):
    """A real, untrained one, in place of the download. Returns a list of the times that it was asked for."""
    from diffusers import AutoencoderKL

    torch.manual_seed(0)
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 3, "up_block_types": ["UpDecoderBlock2D"] * 3}
    network, calls = AutoencoderKL(block_out_channels=[32] * 3, **blocks).eval(), []
    monkeypatch.setattr(autoencoders, "_network", lambda name: calls.append(name) or network)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return calls


@pytest.mark.parametrize("seed", range(30))
def test_an_edit_changes_nothing_far_from_its_mask(seed):
    scene, donor = (np.asarray(photo(n, (128, 128))) for n in (0, 1))
    forged, mask = edits.edited(scene, donor, 24, np.random.default_rng(seed))
    changed = np.abs(forged - scene.astype(int)).max(2) > 1
    assert changed[mask > 0].any()
    assert not changed[processing.blurred(mask.astype(np.float32), 5) == 0].any()


def test_splice_samples_are_balanced_and_repeat_with_their_seed():
    def samples():
        images = [(Picture(photo(seed, size)), False) for seed in range(12) for size in SIZES]
        return list(splice_samples(images, load_recipe("default", "splice"), np.random.default_rng(0), True))

    pixels, maps = map(np.stack, zip(*samples(), strict=True))
    assert (pixels.shape, pixels.dtype, maps.shape) == ((192, 128, 128, 3), np.uint8, (192, 2, 8, 8))
    assert 0.25 < np.mean(maps[:, 0].max((1, 2)) == 1) < 0.6
    assert np.array_equal(pixels, [square for square, _ in samples()])


def test_a_photograph_gives_both_classes_and_a_generated_image_one(small_autoencoder):
    recipe, rng = load_recipe("default", "ai_generated"), np.random.default_rng(0)
    for size, forged, expected in [(SIZES[0], False, 1), (SIZES[0], True, 3), (SIZES[2], False, 0)]:
        patches, targets = zip(
            *generated_samples([(Picture(photo(0, size)), forged)], recipe, rng, True), strict=True
        )
        assert (np.stack(patches).shape, sum(targets)) == ((3, 128, 128, 3), expected)


def test_a_reconstruction_is_made_once(small_autoencoder):
    first, second = (autoencoders.patch_and_reconstruction(np.asarray(photo(0)), 0) for _ in range(2))
    assert np.array_equal(first, second)
    assert not np.array_equal(*first)
    assert len(small_autoencoder) == 1
