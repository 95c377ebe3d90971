"""A `paper` recipe in Ray Train and Ray Data, as their documentation teaches: fp32, decoding every epoch.

python benchmarks/training_peer.py DATA DETECTOR EPOCHS

It has the product's split, first weights, augmentation and loss, so that only the systems differ.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import ray.data
import ray.train.torch
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score

from forgery_ray import cluster
from forgery_ray.training.augment import augment
from forgery_ray.training.dataset import Dataset
from forgery_ray.training.examples import Example, Labels, inspect
from forgery_ray.training.objective import l2_penalty, sample_losses
from forgery_ray.training.recipe import Recipe, load_recipe
from forgery_ray.training.rendezvous import FileRendezvous
from forgery_ray.training.splits import oversampled, split_examples
from forgery_ray.training.start import first_network


def dataset_of(examples: list[Example], recipe: Recipe, is_training: bool) -> ray.data.Dataset:
    forged, side = {example.uri: example.forged for example in examples}, recipe.preprocessing.size

    def transform(row: dict[str, Any]) -> dict[str, Any]:
        square = np.asarray(Image.fromarray(row["image"]).resize((side, side), Image.Resampling.BILINEAR))
        square = augment(square, recipe.augmentation, np.random.default_rng()) if is_training else square
        return {"image": square, "target": np.float32(forged[row["path"]])}

    order = ray.data.FileShuffleConfig(recipe.seed) if is_training else None
    paths = [example.uri for example in examples]
    return ray.data.read_images(paths, mode="RGB", include_paths=True, shuffle=order).map(transform)


def train_loop(config: dict[str, Any]) -> None:
    recipe: Recipe = config["recipe"]
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    network: Any = first_network(recipe, None)
    network = ray.train.torch.prepare_model(network.to(memory_format=torch.contiguous_format))
    frozen = [network.get_submodule(name) for name in (recipe.frozen[0].modules if recipe.frozen else ())]
    optimiser = torch.optim.Adam(network.parameters(), recipe.learning_rate)

    def forward(name: str) -> Any:
        for batch in ray.train.get_dataset_shard(name).iter_torch_batches(batch_size=recipe.batch_size):
            if len(batch["target"]) > 1 or not network.training:  # Batch norm needs two samples.
                yield network.logits(network.scaled(batch["image"]).contiguous()), batch["target"]

    for epoch in range(1, recipe.epochs + 1):
        network.train()
        for module in frozen:
            module.eval().requires_grad_(False)
        for logits, targets in forward("train"):
            optimiser.zero_grad()
            (sample_losses(logits, targets, recipe.loss).mean() + l2_penalty(network, recipe.loss)).backward()
            optimiser.step()
        network.eval()
        with torch.no_grad():
            logits, targets = map(torch.cat, zip(*forward("validation"), strict=True))
        auc = roc_auc_score(targets, logits)
        with tempfile.TemporaryDirectory() as folder:
            torch.save([network.state_dict(), optimiser.state_dict()], Path(folder, "state.pt"))
            ray.train.report({"auc": auc}, ray.train.Checkpoint.from_directory(folder))
        config["lines"].put(f"Epoch {epoch}/{recipe.epochs} at {time.time()}: validation AUC {auc:.3f}")


def main(location: str, detector: Any, epochs: str) -> None:
    recipe = load_recipe("paper", detector, int(epochs))
    data = Dataset.listed(location, location, {}, Labels.of(detector, recipe.samples))
    examples = data.inspected(lambda own: inspect([example.uri for example in own])).examples
    train, validation, _ = split_examples(examples, recipe.split, recipe.seed)
    train = oversampled(train, recipe.seed) if recipe.split.oversample else train
    with tempfile.TemporaryDirectory() as folder, cluster.connected(), cluster.log_relay() as lines:
        ray.train.torch.TorchTrainer(
            train_loop,
            train_loop_config={"recipe": recipe, "lines": lines},
            torch_config=FileRendezvous(folder=folder),
            datasets={
                "train": dataset_of(train, recipe, True),
                "validation": dataset_of(validation, recipe, False),
            },
            run_config=ray.train.RunConfig(
                storage_path=folder, checkpoint_config=ray.train.CheckpointConfig(1)
            ),
        ).fit()


if __name__ == "__main__":
    from forgery_ray.cli.common import reporting

    with reporting():
        main(*sys.argv[1:])
