"""Networks in torch: how they are built, and how they run on a GPU."""

from typing import Any

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError

from forgery_ray.detectors.architectures import network_class
from forgery_ray.detectors.base import Logits, arguments_of
from forgery_ray.detectors.bundle import Model
from forgery_ray.detectors.card import Architecture, Preprocessing
from forgery_ray.detectors.networks.base import Network
from forgery_ray.errors import UsageError

GPU_BATCH = 256


def build_network(architecture: Architecture, preprocessing: Preprocessing, **overrides: Any) -> Network:
    network: Network = network_class(architecture.name)(preprocessing, **architecture.options | overrides)
    return network.to(memory_format=torch.channels_last)


def load_network(model: Model) -> Network:
    try:
        network = build_network(model.card.architecture, model.card.preprocessing)
        network.load_state_dict(safetensors.torch.load(model.weights))
    except (RuntimeError, TypeError, ValueError, SafetensorError) as error:
        raise UsageError(
            f"The bundle {model.bundle} is damaged: the {model.card.detector} weights do not fit their card."
        ) from error
    return network.eval()


def fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class TorchRunner:
    """Moves uint8 to the device, where the network scales it."""

    def __init__(self, model: Model, device: str, precision: str) -> None:
        self._device = torch.device(device)
        self._half = precision == "auto" and self._device.type == "cuda"
        if self._device.type == "cuda":
            torch.backends.cudnn.allow_tf32 = False  # Or fp32 would be no finer than fp16.
        self._network = load_network(model).to(self._device)
        self.runtime = {"engine": "torch", "device": device, "precision": "fp16" if self._half else "fp32"}

    @torch.inference_mode()
    def __call__(self, inputs: np.ndarray) -> Logits:
        with torch.autocast(self._device.type, torch.float16, enabled=self._half):
            parts = (torch.from_numpy(np.ascontiguousarray(own)) for own in arguments_of(inputs))
            if self._device.type == "cuda":  # Only a copy from pinned memory overlaps the work before it.
                parts = (part.pin_memory() for part in parts)
            batches = zip(*(part.split(GPU_BATCH) for part in parts), strict=True)
            logits = [
                self._network(*(own.to(self._device, non_blocking=True) for own in batch))
                for batch in batches
            ]
        return torch.cat(logits).cpu().numpy().astype(np.float32)
