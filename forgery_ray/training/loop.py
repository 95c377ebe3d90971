"""The training loop. It runs alone, or on each worker of a torch process group, and knows nothing of Ray."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from forgery_ray.detectors.networks.base import Network
from forgery_ray.detectors.torch_runtime import fastest_dtype
from forgery_ray.errors import JobFailed
from forgery_ray.evaluation.metrics import figures_of
from forgery_ray.training.batches import Batch, Feed, feed_in_process, measuring_steps, training_steps
from forgery_ray.training.examples import Example
from forgery_ray.training.objective import decisions, l2_penalty, sample_losses
from forgery_ray.training.recipe import Recipe
from forgery_ray.training.splits import Splits, oversampled
from forgery_ray.training.squares import CachingFeed
from forgery_ray.training.state import TrainingState

T = TypeVar("T")


class Trainer:
    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        device: torch.device,
        precision: str = "auto",
        feed: Feed = feed_in_process,
    ) -> None:
        self.dtype = fastest_dtype(device) if precision == "auto" else torch.float32
        self.state = TrainingState(network.to(device), recipe, scale_gradients=self.dtype == torch.float16)
        self._network, self._recipe, self.device, self._feed = network, recipe, device, CachingFeed(feed)
        self.after_step: Callable[[int, int], None] = lambda done, steps: None
        in_group = distributed.is_initialized()
        self._rank, self.workers = (
            (distributed.get_rank(), distributed.get_world_size()) if in_group else (0, 1)
        )

    def fit(self, splits: Splits, after_epoch: Callable[[], None] = lambda: None) -> dict[str, Any]:
        """Train from wherever `state` is, leave the kept weights in the network, and return their results."""
        recipe, state = self._recipe, self.state
        examples = oversampled(splits.train, recipe.seed) if recipe.split.oversample else splits.train
        while not state.is_finished:
            loss, accuracy = self._train_epoch(examples, epoch=len(state.history))
            state.end_epoch(loss, self.measure(splits.validation), accuracy)
            after_epoch()
        state.restore_kept_weights()
        results = {"validation": state.history[state.kept_epoch - 1]["validation"]}
        return results | ({"test": self.measure(splits.test)} if splits.test else {})

    @torch.no_grad()
    def measure(self, examples: Sequence[Example]) -> dict[str, Any]:
        """Figures from every worker's scores together: an AUC cannot be averaged."""
        self._network.eval()
        rows = []
        steps = measuring_steps(examples, self._recipe, self._rank, self.workers)
        for logits, targets in self._forward(self._network, self._feed(self._recipe, steps)):
            losses = sample_losses(logits, targets, self._recipe.loss)
            rows += torch.stack([losses, *decisions(self._network, logits, targets)], 1).tolist()
        loss, logit, target = np.array([row for own in self._gather(rows) for row in own]).T
        _require_finite(loss.mean())
        figures = figures_of(target >= 0.5, logit, logit >= 0)
        return {"samples": len(loss), "loss": float(loss.mean()), "auc": figures.pop("roc_auc"), **figures}

    def _train_epoch(self, examples: Sequence[Example], epoch: int) -> tuple[float, float]:
        """The mean loss and accuracy of its steps."""
        recipe, state = self._recipe, self.state
        # Seeded by epoch, so that a resumed run repeats an unbroken one.
        torch.manual_seed(int(np.random.SeedSequence([recipe.seed, epoch, self._rank]).generate_state(1)[0]))
        self._freeze(epoch)
        # Wrapped anew each epoch, because the wrapper fixes which weights have gradients.
        network = DistributedDataParallel(self._network) if self.workers > 1 else self._network
        steps = training_steps(examples, recipe, epoch, self._rank, self.workers)
        total, right, forged = torch.zeros(3, device=self.device)
        updates = len(steps) * recipe.updates_per_batch
        batches = _dealt(self._feed(recipe, steps), recipe.updates_per_batch)
        for update, (logits, targets) in enumerate(self._forward(network, batches)):
            state.set_progress((epoch + (update + 0.5) / updates) / recipe.epochs)
            loss = sample_losses(logits, targets, recipe.loss).mean() + l2_penalty(self._network, recipe.loss)
            state.scaler.scale(loss).backward()
            state.optimisers.step(state.scaler)
            total += loss.detach()
            forged += targets.sum()
            logit, target = decisions(self._network, logits.detach(), targets)
            right += ((logit >= 0) == (target >= 0.5)).float().mean()
            self.after_step(update + 1, updates)
        if not any(self._gather(forged.item())):
            raise JobFailed("No forgery could be made from these images, so there is nothing to learn.")
        if self.workers > 1:  # Every worker then measures the batch-norm statistics that are saved.
            for buffer in self._network.buffers():
                distributed.broadcast(buffer, 0)
        mean_loss, accuracy = (np.mean(self._gather([total.item(), right.item()]), 0) / updates).tolist()
        return _require_finite(mean_loss), accuracy

    def _freeze(self, epoch: int) -> None:
        self._network.train().requires_grad_(True)
        for frozen in self._recipe.frozen:
            if frozen.epochs is None or epoch < frozen.epochs:
                for name in frozen.modules:
                    _freeze_first(self._network.get_submodule(name), frozen.share)

    def _forward(self, network: nn.Module, batches: Iterable[Batch]) -> Iterable[tuple[Tensor, Tensor]]:
        for batch in batches:
            arguments = {name: torch.tensor(batch[name], device=self.device) for name in sorted(batch)}
            targets = arguments.pop("targets")
            with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
                logits = network(*arguments.values())
            yield logits, targets

    def _gather(self, own: T) -> list[T]:
        everyone = [own] * self.workers
        if self.workers > 1:
            distributed.all_gather_object(everyone, own)
        return everyone


def _freeze_first(module: nn.Module, share: float) -> None:
    if share == 1:
        module.eval()
    layers = [layer for layer in module.modules() if list(layer.parameters(recurse=False))]
    for layer in layers[: math.ceil(share * len(layers))]:
        layer.training = False
        for weight in layer.parameters(recurse=False):
            weight.requires_grad_(False)


def _dealt(batches: Iterable[Batch], hands: int) -> Iterable[Batch]:
    """Like cards, so that the samples of one image go to different steps."""
    for batch in batches:
        for hand in range(hands):
            yield {name: values[hand::hands] for name, values in batch.items()}


def _require_finite(loss: float) -> float:
    if not math.isfinite(loss):
        raise JobFailed("Training stopped because the loss is no longer finite; try a lower learning rate.")
    return loss
