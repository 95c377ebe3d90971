"""What a run starts from. It is tried on the driver, so that a wrong recipe fails early, and once."""

import copy
from collections.abc import Sequence
from contextlib import suppress

import safetensors.torch
import torch

from forgery_ray import storage
from forgery_ray.detectors.bundle import Model, load_model, locate
from forgery_ray.detectors.networks.base import Network
from forgery_ray.detectors.torch_runtime import build_network
from forgery_ray.errors import JobFailed, refused
from forgery_ray.labels import DetectorName
from forgery_ray.training.examples import Example
from forgery_ray.training.loop import Trainer
from forgery_ray.training.optimisers import Optimisers
from forgery_ray.training.recipe import Recipe
from forgery_ray.training.splits import Splits


def starting_model(recipe: Recipe, detector: DetectorName) -> Model | None:
    with storage.as_usage_error():
        return load_model(locate(recipe.start_from), detector) if recipe.start_from else None


def first_network(recipe: Recipe, earlier: Model | None) -> Network:
    torch.manual_seed(recipe.seed)
    pretrained = {"pretrained": True} if recipe.pretrained and not recipe.start_from else {}
    with refused("The recipe's network cannot be built"):
        network = build_network(recipe.architecture, recipe.preprocessing, **pretrained)
        if earlier:
            network.load_state_dict(safetensors.torch.load(earlier.weights))
        for name in (recipe.loss.l2_module, *(name for frozen in recipe.frozen for name in frozen.modules)):
            network.get_submodule(name)
        Optimisers(network, recipe)
        with torch.no_grad():
            network.eval()(*network.example(1))
    return network


def rehearse(network: Network, recipe: Recipe, examples: Sequence[Example]) -> None:
    """One epoch of a copy, on one image of each class."""
    few = list({example.forged: example for example in examples}.values())
    # Whether so little gives a finite loss, or both classes, says nothing about the real run.
    with refused("The recipe cannot be run"), suppress(JobFailed):
        trainer = Trainer(
            copy.deepcopy(network), recipe.model_copy(update={"epochs": 1}), torch.device("cpu")
        )
        trainer.fit(Splits(few, few, []))
