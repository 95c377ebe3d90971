"""The Python API's keywords, for type checkers. `settings.py` validates them and has their defaults."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal, TypedDict

Location = str | PathLike[str]
Names = str | Sequence[str]  # A list, or one text with commas.


class Options(TypedDict, total=False):
    config: Location | None  # A YAML file of settings, which the other keywords override.


class Labelled(Options, total=False):
    labels: str | Mapping[str, str]


class Overwriting(Options, total=False):
    overwrite: bool


class Computing(Options, total=False):
    precision: Literal["auto", "fp32"]


class OnCluster(Computing, total=False):
    workers: int | None
    device: Literal["auto", "cpu", "gpu"]


class Scoring(Computing, total=False):
    models: Location | None
    detectors: Names | None


class Screen(OnCluster, Scoring, Labelled, Overwriting, total=False):
    robustness: Names | Mapping[str, Sequence[float]]
    id_column: str | None
    rescreen: bool
    max_error_rate: float
    storage_timeout: float
    decode_timeout: float
    cpus_per_gpu: int | None


class Train(OnCluster, Labelled, Overwriting, total=False):
    detector: str
    recipe: Location
    epochs: int | None
    min_workers: int | None
    held_out: Location | None
    restart: bool


class Calibrate(Options, total=False):
    decisions: Location | None
    false_alarm_rate: float
    review_rate: float | None


class Evaluate(Options, total=False):
    output: Location | None


class Study(OnCluster, total=False):
    data: str | Mapping[str, Location] | None


class Explain(Scoring, total=False):
    output: Location | None
    activations: Location | None
    layer: int


class Report(Options, total=False):
    thumbnails: bool


class Manifest(Labelled, Overwriting):
    pass


class Adopt(Overwriting, total=False):
    detector: str
    forged_classes: Names | Sequence[int] | None
