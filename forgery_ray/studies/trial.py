"""One training of a study, in one process. Runs that differ only in their epochs are stops along it."""

import json
import re
from dataclasses import dataclass
from typing import Any

import cv2
import torch

from forgery_ray import storage
from forgery_ray.errors import JobFailed
from forgery_ray.labels import DetectorName
from forgery_ray.training.curves import write_events
from forgery_ray.training.dataset import Dataset
from forgery_ray.training.loop import Trainer
from forgery_ray.training.outcome import Outcome
from forgery_ray.training.recipe import Recipe
from forgery_ray.training.splits import split_examples
from forgery_ray.training.start import first_network, starting_model
from forgery_ray.training.state import Identity, checkpoint_header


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
        start, checkpoint = (
            starting_model(self.recipe, self.detector),
            storage.join(self.folder, "checkpoint"),
        )
        seen = {example.sha256 for example in (*splits.train, *splits.validation)}
        unseen = {name: [e for e in other.examples if e.sha256 not in seen] for name, other in others.items()}
        longest = max(
            map(int, re.findall(r"/result-(\d+)\.json$", "\n".join(storage.walk(self.folder)), re.M)),
            default=0,
        )
        for epochs in sorted(stops):
            recipe = data.suited(self.recipe).model_copy(update={"epochs": epochs})
            trainer = Trainer(
                first_network(recipe, start),
                recipe,
                torch.device("cuda" if on_gpu else "cpu"),
                self.precision,
            )
            self._resume(trainer, checkpoint, epochs)

            def after_epoch(state: Any = trainer.state) -> None:
                storage.write_bytes(checkpoint, state.to_checkpoint(self.identity))
                write_events(storage.join(self.folder, "curves"), state.history[-1])

            try:
                results = trainer.fit(splits, after_epoch)
                result = {
                    "held_out": results.get("test", results["validation"]),
                    "other_data": {name: trainer.measure(own) for name, own in unseen.items() if own},
                }
                if epochs > longest:
                    Outcome.of(trainer, results).save(
                        self.folder, self.detector, recipe, data.about(splits), start
                    )
            except JobFailed as failure:  # A recipe that diverges is a finding, and the study goes on.
                result = {"failure": str(failure)}
            storage.write_bytes(self.result_uri(epochs), json.dumps(result, indent=2).encode())
        storage.delete(checkpoint)

    def _resume(self, trainer: Trainer, checkpoint: str, epochs: int) -> None:
        if storage.is_file(checkpoint):
            content = storage.read_bytes(checkpoint)
            if (
                len(checkpoint_header(content)["history"]) <= epochs
            ):  # The grid may have gained an earlier stop.
                trainer.state.load_checkpoint(content)
