"""A recipe: everything about a training run except its data."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from forgery_ray import storage
from forgery_ray.detectors.card import Architecture, Preprocessing
from forgery_ray.errors import UsageError, refused
from forgery_ray.labels import DetectorName, plain_name
from forgery_ray.settings import Alteration
from forgery_ray.validation import Strict, read_yaml, validated

BUILT_IN = Path(__file__).with_name("recipes")

Watch = Literal["loss", "auc"]
Forged = Literal[DetectorName, "tampered"]


class Split(Strict):
    validation: float = Field(gt=0, lt=1)
    test: float = Field(0, ge=0, lt=1)
    keep_groups: bool = True
    oversample: bool = False

    @model_validator(mode="after")
    def _leaves_training_data(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("it leaves nothing to train on")
        return self


class Augmentation(Strict):
    """Each amount is the most that is applied. Rotation is in degrees; the others are fractions."""

    mirror: bool = False
    flip: bool = False
    rotation: float = Field(0, ge=0, le=180)
    translation: float = Field(0, ge=0, lt=1)
    zoom: float = Field(0, ge=0, lt=1)
    brightness: float = Field(0, ge=0, lt=1)
    contrast: float = Field(0, ge=0, lt=1)
    blur: Literal[0, 3, 5] = 0


class Loss(Strict):
    """Cross-entropy, which the two focal settings turn into focal loss."""

    focal_alpha: float | None = Field(None, gt=0, lt=1)
    focal_gamma: NonNegativeFloat = 0
    peak: NonNegativeFloat = 0  # For maps: the weight of a second loss, on each map's highest cells.
    l2: NonNegativeFloat = 0
    l2_module: str = ""  # The whole network.


class Plateau(Strict):
    watch: Watch
    factor: float = Field(gt=0, lt=1)
    patience: PositiveInt
    floor: NonNegativeFloat = 0


class EarlyStopping(Strict):
    """Also keeps the best epoch's weights in place of the last."""

    watch: Watch
    patience: PositiveInt


class Frozen(Strict):
    modules: list[str]
    epochs: PositiveInt | None = None  # For the whole run.
    share: float = Field(1, gt=0, le=1)  # Of each module's layers, from the first on.


class Muon(Strict):
    """An optimiser for convolutions that start from nothing. It needs fewer samples than Adam."""

    modules: list[str] = Field(min_length=1)
    learning_rate: PositiveFloat
    decay: NonNegativeFloat = 0.05


class Samples(Strict):
    """What each image becomes. Every kind but `whole_images` synthesises forgeries from photographs."""

    kind: Literal["whole_images", "splices", "copy_moves", "generated_patches"] = "whole_images"
    per_image: PositiveInt = 1
    # For whole_images: in place of the usual labels.
    positives: list[Forged] | None = Field(None, min_length=1)
    alteration: Alteration | None = None  # Applied to every image of both classes, such as `jpeg:75`.
    reconstructed: float = Field(1, ge=0, le=1)  # The share of photographs that go through an autoencoder.


class Recipe(Strict):
    architecture: Architecture
    pretrained: bool = False
    start_from: str | None = None  # A bundle, or "packaged".
    samples: Samples = Samples()
    preprocessing: Preprocessing
    split: Split
    augmentation: Augmentation = Augmentation()
    loss: Loss = Loss()
    epochs: PositiveInt
    batch_size: int = Field(32, ge=2)
    updates_per_batch: PositiveInt = 1  # A batch's samples are dealt into this many steps.
    learning_rate: PositiveFloat
    muon: Muon | None = None
    cosine: bool = False  # A short warm-up, then down to zero.
    plateau: Plateau | None = None
    early_stopping: EarlyStopping | None = None
    frozen: list[Frozen] = Field(default_factory=list)
    seed: NonNegativeInt = 123

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        is_whole = self.samples.kind == "whole_images"
        if is_whole and self.samples.per_image > 1:
            raise ValueError("samples.per_image must be 1 for whole_images")
        if not is_whole and self.samples.positives:
            raise ValueError("samples.positives is only for whole_images")
        if not is_whole and self.augmentation != Augmentation():
            raise ValueError("augmentation is only for whole_images; synthesis does its own")
        # A worker may get as few as two images, and batch norm needs two samples.
        if self.updates_per_batch > self.samples.per_image:
            raise ValueError("updates_per_batch cannot be more than samples.per_image")
        if self.plateau and (self.cosine or self.muon):
            raise ValueError("plateau cannot be combined with cosine or muon")
        return self

    def for_photographs_alone(self) -> Self:
        """Reconstructions are small patches. Parts that see more would learn that large means authentic."""
        if self.samples.kind != "generated_patches":
            return self
        return self.model_copy(update={"frozen": [*self.frozen, Frozen(modules=["texture", "pattern"])]})


def load_recipe(name: str, detector: DetectorName, epochs: int | None = None) -> Recipe:
    """`name` is a built-in recipe, or a YAML file of changes to the one that its `base` names."""
    with storage.as_usage_error():
        is_file = plain_name(name) not in _built_in(detector) and storage.is_file(storage.absolute(name))
    changes = read_yaml(storage.absolute(name)) if is_file else {"base": name}
    return changed_recipe([changes, {"epochs": epochs} if epochs else {}], detector, f"the recipe {name}")


def changed_recipe(layers: Sequence[dict[str, Any]], detector: DetectorName, subject: str) -> Recipe:
    """A built-in recipe, with each of `layers` laid over it in turn."""
    built_in = _built_in(detector)
    base = next((layer["base"] for layer in reversed(layers) if "base" in layer), "paper")
    if plain_name(str(base)) not in built_in:
        raise UsageError(f"The recipe {base!r} is not {' or '.join(built_in)}, and no such file exists.")
    values = read_yaml(built_in[plain_name(base)])
    changes = functools.reduce(_merged, layers)
    for layer in (_backbone_preprocessing(changes), *layers):
        values = _merged(values, layer)
    values.pop("base", None)
    return validated(Recipe, values, f"Wrong setting in {subject}")


def _built_in(detector: DetectorName) -> dict[str, str]:
    return {path.stem.partition(".")[2]: str(path) for path in sorted(BUILT_IN.glob(f"{detector}.*.yaml"))}


def _backbone_preprocessing(changes: dict[str, Any]) -> dict[str, Any]:
    """Another backbone brings the scaling that its weights were trained with."""
    match changes:
        case {"architecture": {"options": {"backbone": str(name)}}}:
            import timm

            with refused(f"The backbone {name} is unknown"):
                if usual := timm.get_pretrained_cfg(name):
                    return {"preprocessing": {"mean": usual.mean, "std": usual.std}}
    return {}


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    if changes.get("name", base.get("name")) != base.get("name"):  # Another architecture has other options.
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
