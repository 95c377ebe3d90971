import numpy as np
import pytest
from making import photo

from forgery_ray.detectors.base import arguments_of
from forgery_ray.images.picture import Picture
from forgery_ray.training.recipe import load_recipe
from forgery_ray.training.synthesis import autoencoders, edits, processing
from forgery_ray.training.synthesis.generated import generated_samples
from forgery_ray.training.synthesis.splices import splice_samples

SIZES = [(320, 240), (900, 130), (40, 30), (1, 1)]


@pytest.mark.parametrize("seed", range(30))
def test_an_edit_changes_nothing_far_from_its_mask(seed):
    scene, donor = (np.asarray(photo(n, (128, 128))) for n in (0, 1))
    rng = np.random.default_rng(seed)
    forged, mask = edits.pasted(scene, donor, 24, rng) if seed % 2 else edits.reworked(scene, 24, rng)
    changed = np.abs(forged - scene.astype(int)).max(2) > 1
    assert changed[mask > 0].any()
    assert not changed[processing.blurred(mask.astype(np.float32), 5) == 0].any()


def test_splice_samples_have_edits_and_none_and_repeat_with_their_seed():
    def samples():
        images = [(Picture(photo(seed, size)), False) for seed in range(3) for size in SIZES]
        return list(splice_samples(images, load_recipe("default", "splice"), np.random.default_rng(0), True))

    inputs, maps = map(np.array, zip(*samples(), strict=True))
    assert [own.shape for own in arguments_of(inputs)] == [(96, 192, 192, 3), (96, 24, 24, 6)]
    assert maps.shape == (96, 2, 12, 12)
    assert 0.5 < np.mean(maps[:, 0].max((1, 2)) == 1) < 0.85
    assert inputs.tobytes() == np.array([own for own, _ in samples()]).tobytes()


@pytest.mark.parametrize(
    ("size", "forged", "expected"),
    [(SIZES[0], False, [False, False, True]), (SIZES[0], True, [True]), (SIZES[2], False, [False])],
)
def test_a_photograph_gives_both_classes_and_a_generated_image_one(small_autoencoder, size, forged, expected):
    images = [(Picture(photo(0, size)), forged)]
    samples = generated_samples(
        images, load_recipe("default", "ai_generated"), np.random.default_rng(0), True
    )
    assert [set(targets) for _, targets in samples] == [{label} for label in expected]


def test_any_frame_gives_finite_views_of_one_shape():
    images = [(Picture(photo(seed, size)), True) for seed in range(40) for size in SIZES]
    samples = generated_samples(
        images, load_recipe("default", "ai_generated"), np.random.default_rng(0), True
    )
    small, native, pattern = arguments_of(np.array([inputs for inputs, _ in samples]))
    assert (small.shape, native.shape) == ((160, 128, 128, 3), (160, 2, 128, 128, 3))
    assert np.isfinite(pattern).all()


def test_a_reconstruction_is_made_once(small_autoencoder):
    first, second = (autoencoders.patch_and_reconstruction(np.asarray(photo(0)), 1) for _ in range(2))
    assert np.array_equal(first, second)
    assert not np.array_equal(*first)
    assert len(small_autoencoder) == 1
