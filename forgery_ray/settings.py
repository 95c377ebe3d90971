"""The options of each job, from arguments and from YAML."""

import os
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from forgery_ray import storage
from forgery_ray.labels import DetectorName, Label, plain_name
from forgery_ray.validation import Strict, read_yaml, validated

# Quality, quality, a factor, and two standard deviations: in pixels and in grey levels.
STRENGTHS = {"jpeg": (1, 100), "webp": (1, 100), "resize": (0.05, 2), "blur": (0.1, 50), "noise": (0.1, 100)}


def _location(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not (text := os.fspath(value)):
        raise ValueError("it must be a path or an s3:// address")
    if "://" in text and not storage.is_s3(text):
        raise ValueError("only local paths and s3:// addresses are supported")
    if "@" in text.removeprefix(storage.S3).partition("/")[0] and storage.is_s3(text):
        raise ValueError("credentials belong in the AWS variables or files, never in an address")
    return storage.absolute(text)


def _name(value: Any) -> Any:
    return plain_name(value) if isinstance(value, str) else value


def _names(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


def _synonyms(value: Any) -> Any:
    value = _pairs(value)
    return (
        {_name(str(name)): _name(label) for name, label in value.items()}
        if isinstance(value, dict)
        else value
    )


def _alteration(value: Any) -> str:
    kind, _, strength = plain_name(str(value)).replace("_", "").partition(":")
    least, most = STRENGTHS.get(kind, (0, 0))
    with suppress(ValueError):
        if most and least <= float(strength) <= most and "-" not in str(value):
            return f"{kind}:{float(strength):g}"
    kinds = ", ".join(f"{kind}:{least:g} to {most:g}" for kind, (least, most) in STRENGTHS.items())
    raise ValueError(f"it should be one of {kinds}")


def _alterations(value: Any) -> Any:
    """`jpeg:90,70,blur:1` is three of them."""
    if isinstance(value, dict):
        value = [f"{kind}:{str(strengths).strip('[]')}" for kind, strengths in value.items()]
    found, kind = [], ""
    for part in ",".join(map(str, value) if isinstance(value, list | tuple) else [str(value)]).split(","):
        own, _, strength = part.strip().rpartition(":")
        kind = own or kind
        found += [f"{kind}:{strength.strip()}"] if strength else []
    return list(dict.fromkeys(found))


def _pairs(value: Any) -> Any:
    if isinstance(value, str):
        return {name: text for name, _, text in (pair.partition("=") for pair in value.split(","))}
    return value


def _text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


Location = Annotated[str, BeforeValidator(_location)]
Detector = Annotated[DetectorName, BeforeValidator(_name)]
Detectors = Annotated[list[Detector], BeforeValidator(_names), Field(min_length=1)]
Synonyms = Annotated[dict[str, Label], BeforeValidator(_synonyms), Field(default_factory=dict)]
Alteration = Annotated[str, BeforeValidator(_alteration)]
ClassName = Annotated[str, Field(coerce_numbers_to_str=True)]
Precision = Annotated[Literal["auto", "fp32"], BeforeValidator(_name)]


class Settings(Strict):
    @classmethod
    def load(cls, config: str | os.PathLike[str] | None = None, **options: Any) -> Self:
        """Options that are given override those of the YAML file."""
        values = read_yaml(storage.absolute(config)) if config else {}
        values |= {name: value for name, value in options.items() if value is not None}
        return validated(cls, values, "Wrong setting")


class JobSettings(Settings):
    output: Location
    workers: PositiveInt | None = None
    device: Annotated[Literal["auto", "cpu", "gpu"], BeforeValidator(_name)] = "auto"
    precision: Precision = "auto"


class ScreenSettings(JobSettings):
    input: Location
    models: Location | None = None
    detectors: Detectors | None = None
    labels: Synonyms
    robustness: Annotated[list[Alteration], BeforeValidator(_alterations)] = Field(default_factory=list)
    overwrite: bool = False
    id_column: Annotated[str, BeforeValidator(_name)] | None = None
    rescreen: bool = False
    max_error_rate: float = Field(0.05, ge=0, le=1)
    storage_timeout: float = Field(storage.DEADLINE, ge=1, le=300)
    decode_timeout: float = Field(60, ge=1, le=300)
    cpus_per_gpu: PositiveInt | None = None


class TrainSettings(JobSettings):
    data: Location
    detector: Detector
    recipe: Annotated[str, BeforeValidator(_text)] = "default"
    epochs: PositiveInt | None = None
    labels: Synonyms
    min_workers: PositiveInt | None = None
    held_out: Location | None = None
    overwrite: bool = False
    restart: bool = False


class StudySettings(JobSettings):
    file: Location
    data: Annotated[dict[str, Location], BeforeValidator(_pairs)] | None = None


class EvaluateSettings(Settings):
    runs: list[Location] = Field(min_length=1)
    output: Location | None = None


class ExplainSettings(Settings):
    image: Location
    output: Location | None = None
    models: Location | None = None
    detectors: Detectors | None = None
    precision: Precision = "auto"
    activations: Location | None = None
    layer: PositiveInt = 3


class ReportSettings(Settings):
    run: Location
    thumbnails: bool = False


class QuerySettings(Settings):
    run: Location
    sql: str


class AuditSettings(Settings):
    data: Location
    labels: Synonyms


class ManifestSettings(Settings):
    folder: Location
    file: Location
    labels: Synonyms
    overwrite: bool = False


class AdoptSettings(Settings):
    model: Annotated[str, BeforeValidator(_text)]
    bundle: Location
    detector: Detector
    forged_classes: Annotated[list[ClassName], BeforeValidator(_names)] | None = None
    overwrite: bool = False


class CalibrateSettings(Settings):
    run: Location
    bundle: Location
    decisions: Location | None = None
    false_alarm_rate: float = Field(0.01, ge=1e-7, le=0.5)
    review_rate: float | None = Field(None, gt=0, le=0.5)

    @model_validator(mode="after")
    def _review_includes_flag(self) -> Self:
        if self.rates()["review"] < self.false_alarm_rate:
            raise ValueError(
                "`review_rate` counts flagged images too, so it cannot be below `false_alarm_rate`"
            )
        return self

    def rates(self) -> dict[str, float]:
        return {"flag": self.false_alarm_rate, "review": self.review_rate or max(0.05, self.false_alarm_rate)}
