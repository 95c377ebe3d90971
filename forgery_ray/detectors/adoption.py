"""The `adopt` job: a timm classifier from the Hugging Face hub or a folder becomes a bundle's detector."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors.torch
import torch

from forgery_ray import storage
from forgery_ray.detectors import bundle
from forgery_ray.detectors.card import Architecture, Card, Preprocessing
from forgery_ray.detectors.openvino_runtime import export
from forgery_ray.errors import UsageError, refused
from forgery_ray.labels import AUTHENTIC, COMMON_SYNONYMS, label_named, plain_name
from forgery_ray.settings import AdoptSettings


def run_adoption(settings: AdoptSettings) -> Card:
    bundle.check_can_add(settings.bundle, settings.detector, settings.overwrite)
    with refused(f"{settings.model} is not a timm model with config.json and model.safetensors"):
        config = json.loads(_read(settings.model, "config.json"))
        architecture, usual = config["architecture"], config.get("pretrained_cfg", config)
        classes, names = config.get("num_classes", usual.get("num_classes")), config.get("label_names") or []
        preprocessing = Preprocessing(
            size=usual["input_size"][-1],
            mean=usual["mean"],
            std=usual["std"],
            resampling="bilinear" if usual.get("interpolation") == "bilinear" else "bicubic",
            centre=None if usual.get("crop_mode") == "squash" else min(usual.get("crop_pct", 0.875), 1),
        )
        tensors = safetensors.torch.load(_read(settings.model, "model.safetensors"))
    forged = _forged_classes(settings.forged_classes, classes, names)
    weights = safetensors.torch.save({f"backbone.{name}": _full(tensor) for name, tensor in tensors.items()})
    options: dict[str, Any] = {"model": architecture, "classes": classes, "forged": forged}
    card = Card(
        detector=settings.detector,
        architecture=Architecture(
            name="timm_classifier", options=options | {"arguments": config.get("model_args", {})}
        ),
        preprocessing=preprocessing,
        weights=bundle.describe_weights(settings.detector, weights),
        training={"adopted_from": settings.model, "licence": usual.get("license")},
    )
    with refused(f"{settings.model} cannot be run"):
        export(bundle.Model(card, weights, settings.bundle))
    bundle.save_model(settings.bundle, card, weights)
    return card


def _read(model: str, name: str) -> bytes:
    if storage.is_s3(model) or Path(storage.absolute(model)).is_dir():
        return storage.read_bytes(storage.join(storage.absolute(model), name))
    return Path(huggingface_hub.hf_hub_download(model.removeprefix("hf-hub:"), name)).read_bytes()


def _full(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.float() if tensor.is_floating_point() else tensor


def _forged_classes(given: Sequence[str] | None, classes: int, names: Sequence[str]) -> list[int]:
    """A wrong guess would turn every score upside down, so only a class named as authentic settles it."""
    every = range(max(classes, 2))
    if classes == len(names) == 1:  # A single output speaks for the one class that has a name.
        names = [f"not {names[0]}", names[0]]
    numbers = {str(number): number for number in every} | {
        plain_name(name): n for n, name in enumerate(names)
    }
    if given:
        forged = {numbers.get(plain_name(name), -1) for name in given}
    else:
        forged = {n for n, name in enumerate(names) if label_named(name, COMMON_SYNONYMS) != AUTHENTIC}
    if not forged or not forged < set(every):
        known = ", ".join(names[:10]) or f"0 to {every[-1]}"
        raise UsageError(f"Say with --forged-classes which of the model's classes ({known}) mean forged.")
    return sorted(forged)
