"""The two measurements that are made on the 8 px grid, before any network."""

import numpy as np
import pytest
from making import encoded, photo
from PIL import Image

from forgery_ray.detectors.blocks import COSINES, blocks_of
from forgery_ray.detectors.grid_pattern import grid_pattern
from forgery_ray.detectors.jpeg_history import history_planes
from forgery_ray.images.decode import decode


def textured(seed):
    grain = np.random.default_rng(seed).normal(0, 12, (320, 384, 1))
    return (photo(seed, (384, 320)) + grain).clip(0, 255).astype(np.uint8)


def saved(pixels, quality):
    return decode(encoded(Image.fromarray(pixels), "JPEG", quality=quality))[0].pixels.copy()


def test_the_cosines_are_those_that_jpeg_rounds():
    jpeg = encoded(Image.fromarray(textured(0)[..., 1] // 2 + 64), "JPEG", qtables=[[20] * 64])
    steps = blocks_of(decode(jpeg)[0].pixels[..., 0]) @ COSINES[1:].T / 20
    assert np.abs(steps - steps.round()).max() < 0.1


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("last_save", [None, 92])
def test_a_paste_lacks_the_rounding_of_the_save_before_it(seed, last_save):
    frame = saved(textured(seed), 70)
    frame[96:192, 128:224] = textured(seed + 10)[:96, :96]
    misfit = history_planes(saved(frame, last_save) if last_save else frame)[..., [0, 3]].sum(2)
    assert misfit[12:24, 16:28].mean() > misfit[:10].mean() + 1


def test_a_frame_that_was_never_saved_has_no_history():
    assert not history_planes(textured(0)).any()


@pytest.mark.parametrize("quality", [None, 85])
def test_a_pattern_one_grey_level_deep_stands_out_and_jpeg_alone_leaves_none(quality):
    wave = np.tile(8 * COSINES[18].reshape(8, 8, 1), (40, 48, 1))
    plain, marked = ((textured(1) + depth * wave).round().clip(0, 255).astype(np.uint8) for depth in (0, 1))
    plain, marked = (
        np.sinh(grid_pattern(saved(own, quality) if quality else own)[0, 0]) for own in (plain, marked)
    )
    assert np.abs(plain).max() < 4
    assert (marked.argmax(), marked.max() > 10) == (18, True)
