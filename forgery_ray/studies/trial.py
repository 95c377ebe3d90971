"""One training of a study, in one process. Runs that differ only in their epochs are stops along it."""

import json
import re
from dataclasses import dataclass
from functools import partial

import cv2
import torch

from forgery_ray import storage
from forgery_ray.errors import JobFailed
from forgery_ray.labels import DetectorName
from forgery_ray.training.checkpoint import Checkpoint
from forgery_ray.training.dataset import Dataset
from forgery_ray.training.loop import Trainer
from forgery_ray.training.outcome import Outcome
from forgery_ray.training.recipe import Recipe
from forgery_ray.training.splits import split_examples
from forgery_ray.training.start import first_network, starting_model
from forgery_ray.training.state import Identity


@dataclass(frozen=True)
class Trial:
    """Its folder becomes a bundle, with the weights of its longest run."""

    folder: str
    detector: DetectorName
    recipe: Recipe
    identity: Identity
    precision: str

    def result_uri(self, epochs: int) -> str:
        return storage.join(self.folder, f"result-{epochs}.json")

    def run(
        self, stops: list[int], data: Dataset, others: dict[str, Dataset], threads: int, on_gpu: bool
    ) -> None:
        torch.set_num_threads(threads)
        cv2.setNumThreads(1)
        splits = split_examples(data.examples, self.recipe.split, self.recipe.seed)
        data.write_held_out(storage.join(self.folder, "held-out.csv"), splits)
        start = starting_model(self.recipe, self.detector)
        checkpoint = Checkpoint(
            storage.join(self.folder, "checkpoint"), storage.join(self.folder, "curves"), self.identity
        )
        seen = {example.sha256 for example in (*splits.train, *splits.validation)}
        unseen = {name: [e for e in other.examples if e.sha256 not in seen] for name, other in others.items()}
        longest, device = self._longest_finished(), torch.device("cuda" if on_gpu else "cpu")
        for epochs in sorted(stops):
            recipe = data.suited(self.recipe).model_copy(update={"epochs": epochs})
            trainer = Trainer(first_network(recipe, start), recipe, device, self.precision)
            checkpoint.resume(trainer.state, epochs)
            try:
                results = trainer.fit(splits, partial(checkpoint.save, trainer.state))
                result = {
                    "held_out": results.get("test", results["validation"]),
                    "other_data": {name: trainer.measure(own) for name, own in unseen.items() if own},
                }
                if epochs > longest:
                    outcome = Outcome.of(trainer, results)
                    outcome.save(self.folder, self.detector, recipe, data.about(splits), start)
            except JobFailed as failure:  # A recipe that diverges is a finding, and the study goes on.
                result = {"failure": str(failure)}
            storage.write_bytes(self.result_uri(epochs), json.dumps(result, indent=2).encode())
        checkpoint.delete()

    def _longest_finished(self) -> int:
        names = (re.search(r"/result-(\d+)\.json$", uri) for uri in storage.walk(self.folder))
        return max((int(name[1]) for name in names if name), default=0)
