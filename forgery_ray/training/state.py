"""Everything that a training run needs in order to go on, and its checkpoint file."""

import hashlib
import json
import math
from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.optim.lr_scheduler import ReduceLROnPlateau

from forgery_ray.errors import JobFailed
from forgery_ray.training.optimisers import Optimisers
from forgery_ray.training.recipe import Recipe

FORMAT_VERSION = 1
WARM_UP = 0.02


@dataclass(frozen=True)
class Identity:
    """What a checkpoint must share with the run that resumes from it."""

    recipe: dict[str, Any]
    data: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()[:12]

    @classmethod
    def of(cls, recipe: Recipe, data_fingerprint: str) -> "Identity":
        return cls(recipe.model_dump(mode="json", exclude={"epochs"}), data_fingerprint)


class TrainingState:
    def __init__(self, network: nn.Module, recipe: Recipe, scale_gradients: bool = False) -> None:
        self.network, self._recipe = network, recipe
        self.optimisers = Optimisers(network, recipe)
        self.scaler = torch.amp.GradScaler(enabled=scale_gradients)
        self.history: list[dict[str, Any]] = []
        self._best: dict[str, Tensor] = {}
        self._plateau = None
        if plateau := recipe.plateau:
            # Torch acts one epoch after its `patience`; the papers act when theirs is reached.
            self._plateau = ReduceLROnPlateau(
                self.optimisers.adam,
                "min" if plateau.watch == "loss" else "max",
                plateau.factor,
                plateau.patience - 1,
                min_lr=plateau.floor,
                eps=0,
            )

    @property
    def kept_epoch(self) -> int:
        """The epoch, counted from one, whose weights are the result."""
        if not (stopping := self._recipe.early_stopping) or not self.history:
            return len(self.history)
        sign = 1 if stopping.watch == "loss" else -1
        return min(self.history, key=lambda record: sign * record["validation"][stopping.watch])["epoch"]

    @property
    def is_finished(self) -> bool:
        stopping, done = self._recipe.early_stopping, len(self.history)
        return done >= self._recipe.epochs or bool(stopping and done - self.kept_epoch >= stopping.patience)

    def set_progress(self, done: float) -> None:
        if self._recipe.cosine:
            self.optimisers.scale_rates(min(done / WARM_UP, (1 + math.cos(math.pi * done)) / 2))

    def end_epoch(self, loss: float, validation: dict[str, Any], accuracy: float | None = None) -> None:
        rules = self._recipe.plateau, self._recipe.early_stopping
        if any(rule and validation[rule.watch] is None for rule in rules):
            raise JobFailed("The recipe watches the validation AUC, but the validation set has one class.")
        record = {"epoch": len(self.history) + 1, "learning_rate": self.optimisers.adam.param_groups[0]["lr"]}
        self.history.append(record | {"loss": loss, "accuracy": accuracy, "validation": validation})
        if self._plateau and self._recipe.plateau:
            self._plateau.step(validation[self._recipe.plateau.watch])
        if self._recipe.early_stopping and self.kept_epoch == len(self.history):
            self._best = weights_of(self.network)

    def restore_kept_weights(self) -> None:
        if self._best:
            self.network.load_state_dict(self._best)

    def to_checkpoint(self, identity: Identity) -> bytes:
        """One safetensors file: it is replaced atomically, and nothing in it is pickled."""
        parts = {"network": weights_of(self.network), "best": self._best, **self.optimisers.moments()}
        header = {
            "format_version": FORMAT_VERSION,
            "identity": asdict(identity),
            "history": self.history,
            "optimisers": self.optimisers.settings(),
            "plateau": self._plateau and self._plateau.state_dict(),
            "scaler": self.scaler.state_dict(),
        }
        tensors = {
            f"{part}/{name}": tensor.cpu().contiguous()
            for part, own in parts.items()
            for name, tensor in own.items()
        }
        return safetensors.torch.save(tensors, {"state": json.dumps(header)})

    def load_checkpoint(self, checkpoint: bytes) -> None:
        header = checkpoint_header(checkpoint)
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in safetensors.torch.load(checkpoint).items():
            part, name = key.split("/")
            parts[part][name] = tensor
        self.network.load_state_dict(parts.pop("network"))
        self._best, self.history = parts.pop("best", {}), header["history"]
        self.optimisers.load(header["optimisers"], parts)
        if self._plateau:
            self._plateau.load_state_dict(header["plateau"])
        if header["scaler"]:
            self.scaler.load_state_dict(header["scaler"])


def weights_of(network: nn.Module) -> dict[str, Tensor]:
    return {
        name: tensor.to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in network.state_dict().items()
    }


def checkpoint_header(checkpoint: bytes) -> dict[str, Any]:
    """Raises ValueError for anything but a whole checkpoint of this format."""
    try:
        safetensors.deserialize(checkpoint)
        # safetensors gives metadata only for a path. Its header is a length and then JSON.
        length = int.from_bytes(checkpoint[:8], "little")
        header: dict[str, Any] = json.loads(json.loads(checkpoint[8 : 8 + length])["__metadata__"]["state"])
    except (SafetensorError, KeyError) as error:
        raise ValueError("not a checkpoint") from error
    if header.get("format_version") != FORMAT_VERSION:
        raise ValueError("another format")
    return header
