"""YAML files and pydantic models, with one sentence for whatever is wrong in them."""

import difflib
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from forgery_ray import storage
from forgery_ray.errors import UsageError
from forgery_ray.labels import plain_name

Model = TypeVar("Model", bound=BaseModel)


class Strict(BaseModel):
    """A misspelt key is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def read_yaml(uri: str) -> dict[str, Any]:
    try:
        with storage.as_usage_error():
            values = yaml.safe_load(storage.read_bytes(uri))
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{uri} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(values, dict | None):
        raise UsageError(f"{uri} must hold `name: value` lines.")
    return {plain_name(str(name)): value for name, value in (values or {}).items()}


def validated(model: type[Model], values: Any, subject: str) -> Model:
    """`values` as a `model`, or one sentence about the first thing wrong with them."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    name = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if problem["type"] == "extra_forbidden":
        similar = difflib.get_close_matches(name, model.model_fields, n=1)
        raise UsageError(
            f"{subject}: `{name}` is unknown" + (f"; did you mean `{similar[0]}`?" if similar else ".")
        )
    if problem["type"] == "missing":
        raise UsageError(f"{subject}: `{name}` is required.")
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    given = repr(problem["input"])
    value = "an address" if "://" in given else given  # An address may hold a secret.
    raise UsageError(f"{subject}: " + (f"`{name}` is {value}, but {reason}." if name else f"{reason}."))
