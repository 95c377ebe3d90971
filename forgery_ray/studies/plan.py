"""A study's file, and the trainings that it asks for."""

import itertools
import math
import posixpath
from typing import Any, NamedTuple

from pydantic import Field, PositiveInt

from forgery_ray import storage
from forgery_ray.errors import UsageError
from forgery_ray.settings import Detector, StudySettings
from forgery_ray.training.recipe import Recipe, changed_recipe
from forgery_ray.validation import Strict, read_yaml, validated

MOST_RUNS = 10_000
DATA = "data"

Changes = dict[str, Any]


class Study(Strict):
    detector: Detector
    data: str | dict[str, str] = Field(default_factory=dict)
    recipe: str | Changes = "paper"
    # An axis is a setting with a list of values, or any name with named sets of changes.
    grid: dict[str, list[Any] | dict[str, Changes | None]] = Field(default_factory=dict)
    repeats: PositiveInt = 3
    cross_dataset: bool = True


class Run(NamedTuple):
    cell: dict[str, str]  # The dataset, and the choice on each axis.
    repeat: int
    recipe: Recipe


def read_study(settings: StudySettings) -> tuple[Study, dict[str, str], list[Run]]:
    """The study, its datasets by name, and its runs. Repeat r has the same seed in every cell."""
    study = validated(Study, read_yaml(settings.file), f"Wrong setting in the study {settings.file}")
    named = {storage.short_name(study.data): study.data} if isinstance(study.data, str) else study.data
    folder = posixpath.dirname(settings.file)
    datasets = settings.data or {name: storage.resolve(folder, location) for name, location in named.items()}
    axes = {DATA: dict.fromkeys(datasets, Changes())} | {
        name: _choices(name, own) for name, own in study.grid.items()
    }
    if DATA in study.grid or not all(axes.values()):
        raise UsageError(
            f"{settings.file} needs its datasets under `data`, and a value on every axis of `grid`."
        )
    if (count := study.repeats * math.prod(map(len, axes.values()))) > MOST_RUNS:
        raise UsageError(f"{settings.file} asks for {count:,} runs; the limit is {MOST_RUNS:,}.")
    base, runs = study.recipe, []
    if isinstance(base, str):
        base = (
            read_yaml(storage.resolve(folder, base)) if base.endswith((".yaml", ".yml")) else {"base": base}
        )
    for choices in itertools.product(*axes.values()):
        cell = dict(zip(axes, choices, strict=True))
        layers = [base, *(axes[axis][choice] for axis, choice in cell.items())]
        recipe = changed_recipe(layers, study.detector, f"the study {settings.file}")
        runs += [
            Run(cell, n, recipe.model_copy(update={"seed": recipe.seed + n})) for n in range(study.repeats)
        ]
    return study, datasets, runs


def _choices(axis: str, values: list[Any] | dict[str, Changes | None]) -> dict[str, Changes]:
    if isinstance(values, dict):
        return {name: changes or {} for name, changes in values.items()}
    return {str(value): _nested(axis, value) for value in values}


def _nested(name: str, value: Any) -> Changes:
    """`loss.l2` is `l2` inside `loss`."""
    outer, _, inner = name.partition(".")
    return {outer: _nested(inner, value) if inner else value}
