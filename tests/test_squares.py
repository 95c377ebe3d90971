import shutil

import numpy as np
import pytest
from making import paper_recipe

from forgery_ray.training import squares
from forgery_ray.training.batches import feed_in_process, measuring_steps, training_steps
from forgery_ray.training.examples import Example


@pytest.mark.parametrize("room", [0, 2**30])
def test_later_epochs_get_the_same_batches_without_the_files(dataset, tmp_path, monkeypatch, room):
    monkeypatch.setattr(squares, "MOST_BYTES", room)
    folder = shutil.copytree(dataset.parent / "images/splice", tmp_path / "images")
    examples = [Example(str(path), n % 2 == 0) for n, path in enumerate(sorted(folder.iterdir()) * 2)]
    recipe, feed = paper_recipe("splice", 64, batch_size=5), squares.CachingFeed(feed_in_process)
    passes = [training_steps(examples, recipe, epoch, 0, 1) for epoch in range(2)]
    passes.append(measuring_steps(examples, recipe, 0, 1))
    for steps, expected in zip(passes, [list(feed_in_process(recipe, own)) for own in passes], strict=True):
        np.testing.assert_equal(list(feed(recipe, steps)), expected)
        if room:
            shutil.rmtree(folder, ignore_errors=True)
