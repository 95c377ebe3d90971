"""The JSON card that travels with a detector's weights."""

import math
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, PositiveFloat, field_validator, model_validator

from forgery_ray.detectors.architectures import ARCHITECTURES
from forgery_ray.labels import DetectorName
from forgery_ray.validation import Strict

FORMAT_VERSION = 1
LOGIT_LIMIT = 30  # Keeps a score short of 0 and 1, so that its logit can be recovered.


class Architecture(Strict):
    name: str
    options: dict[str, Any] = Field(default_factory=dict)

    @field_validator("name")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in ARCHITECTURES:
            raise ValueError(f"it should be one of {', '.join(ARCHITECTURES)}")
        return name


class Preprocessing(Strict):
    """The network sees squares of `size` pixels, as (value / 255 - mean) / std."""

    size: int = Field(ge=16, le=2048)
    mean: tuple[float, float, float] = (0, 0, 0)
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (1, 1, 1)
    resampling: Literal["bilinear", "bicubic", "nearest"] = "bilinear"
    # For whole images: crop to this share, in place of squeezing.
    centre: float | None = Field(None, gt=0, le=1)


class Calibration(Strict):
    """The score is sigmoid(slope * logit + intercept)."""

    slope: PositiveFloat = 1
    intercept: float = 0
    basis: dict[str, Any] = Field(default_factory=dict)

    def score(self, logit: float) -> float:
        scaled = self.slope * min(max(logit, -LOGIT_LIMIT), LOGIT_LIMIT) + self.intercept
        return 1 / (1 + math.exp(-min(max(scaled, -LOGIT_LIMIT), LOGIT_LIMIT)))

    def logits(self, scores: ArrayLike) -> np.ndarray:
        """The inverse of `score`. A score of 0 gives -inf."""
        with np.errstate(divide="ignore"):
            return (np.log(scores) - np.log1p(np.negative(scores)) - self.intercept) / self.slope

    def threshold(self, logit: float) -> float:
        """Above the score of `logit`, even where scores have reached their limit."""
        return math.nextafter(self.score(logit), 1)


class Thresholds(Strict):
    review: float = Field(0.5, ge=0, le=1)
    flag: float | None = Field(None, ge=0, le=1)


class Int8(Strict):
    """The range of each heavy layer's input, and how far 8 bits moved a logit (root mean square)."""

    ranges: dict[str, tuple[float, float]]
    error: float = Field(ge=0)


class Weights(Strict):
    file: str = Field(pattern=r"^[\w.-]+\.safetensors$")
    sha256: str


class Card(Strict):
    format_version: Literal[1] = 1
    detector: DetectorName
    architecture: Architecture
    preprocessing: Preprocessing
    weights: Weights
    int8: Int8 | None = None
    calibration: Calibration | None = None
    thresholds: Thresholds = Thresholds()
    training: dict[str, Any] = Field(default_factory=dict)
    results: dict[str, Any] = Field(default_factory=dict)

    @property
    def scale(self) -> Calibration:
        return self.calibration or Calibration()

    @model_validator(mode="after")
    def _flags_only_when_calibrated(self) -> Self:
        if self.thresholds.flag is not None and self.calibration is None:
            raise ValueError("it has a flag threshold and no calibration")
        return self
