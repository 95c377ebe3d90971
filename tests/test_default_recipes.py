"""The `default` recipes in the plain loop, from random weights."""

import pytest
import torch
from making import network_for

from forgery_ray import JobFailed, UsageError
from forgery_ray.training.examples import Example, Labels
from forgery_ray.training.loop import Trainer
from forgery_ray.training.recipe import Recipe, load_recipe
from forgery_ray.training.splits import Splits
from forgery_ray.training.start import rehearse
from forgery_ray.training.state import weights_of


@pytest.fixture
def photos(dataset):
    return [Example(str(path), False) for path in sorted(dataset.parent.glob("images/authentic/*"))[:3]]


def recipe_of(detector, **changes):
    return Recipe.model_validate(load_recipe("default", detector, epochs=1).model_dump() | changes)


def trained_modules(recipe, photos, device="cpu"):
    network = network_for(recipe)
    before = weights_of(network)
    Trainer(network, recipe, torch.device(device)).fit(Splits(photos, photos, []))
    return {name.split(".")[0] for name, now in weights_of(network).items() if not now.equal(before[name])}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_every_part_of_the_seam_network_learns(photos, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    assert trained_modules(recipe_of("splice"), photos, device) == {"detail", "history", "context", "head"}


def test_photographs_alone_teach_only_the_noise_of_patches(photos, small_autoencoder):
    assert trained_modules(recipe_of("ai_generated").for_photographs_alone(), photos) == {
        "noise",
        "noise_head",
    }


def test_a_run_that_makes_no_forgery_fails(photos):
    with pytest.raises(JobFailed, match="No forgery"):
        trained_modules(
            recipe_of("ai_generated", samples={"kind": "generated_patches", "reconstructed": 0}), photos
        )


def test_a_tampered_image_is_not_taken_for_a_copy():
    assert Labels.of("copy_move", recipe_of("copy_move").samples).forged == ("copy_move",)


@pytest.mark.parametrize(
    ("detector", "changes"),
    [
        ("splice", {"preprocessing": {"size": 200}}),
        ("splice", {"split": {"validation": 0.1, "oversample": True}}),
        ("copy_move", {"loss": {"peak": 0.1}}),
        ("copy_move", {"frozen": [{"modules": ["layers"]}]}),
    ],
)
def test_a_recipe_that_would_crash_a_worker_is_refused(photos, detector, changes):
    recipe = recipe_of(detector, **changes)
    with pytest.raises(UsageError, match="cannot be run"):
        rehearse(network_for(recipe), recipe, photos)


def test_a_rehearsal_leaves_the_weights_alone(photos):
    recipe = recipe_of("copy_move")
    network = network_for(recipe)
    before = weights_of(network)
    rehearse(network, recipe, photos)
    torch.testing.assert_close(weights_of(network), before, rtol=0, atol=0)
