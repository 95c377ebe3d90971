"""What every detector takes and returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from forgery_ray.detectors.card import Preprocessing
from forgery_ray.images.picture import Picture

Logits = NDArray[np.float32]
Box = tuple[int, int, int, int]  # Left, top, right and bottom, in upright pixels.


@dataclass(frozen=True)
class Views:
    """What a detector wants its network to see of one picture, and where in the picture each input is."""

    inputs: np.ndarray
    boxes: tuple[Box, ...] = ()


@dataclass(frozen=True)
class Finding:
    logit: float
    evidence: Logits | None = None  # A coarse map.
    extent: Box | None = None  # What the map covers.
    regions: tuple[Box, ...] = ()
    parts: dict[str, float] = field(default_factory=dict)  # An ensemble's logits, by member.
    # In place of `regions`, where a low threshold raises a finding with none.
    likeliest: tuple[Box, ...] = ()


def joined(*arguments: np.ndarray) -> np.ndarray:
    """The inputs of a network that takes several arguments, as one record for each row."""
    records = np.empty(len(arguments[0]), [("", own.dtype, own.shape[1:]) for own in arguments])
    for column, own in zip(arguments_of(records), arguments, strict=True):
        column[...] = own
    return records


def arguments_of(inputs: np.ndarray) -> list[np.ndarray]:
    return [inputs[name] for name in inputs.dtype.names] if inputs.dtype.names else [inputs]


OwnViews = TypeVar("OwnViews", bound=Views)


class Detector(ABC, Generic[OwnViews]):
    """The work around a network. The runtime calls the network in between, on many pictures at once."""

    cpu_batch = 1  # Inputs in its compiled graph.
    cpu_stack = 1  # How many such batches are best run as one.
    has_map = True  # Otherwise its regions are all the evidence that it has.

    def __init__(self, preprocessing: Preprocessing) -> None:
        self.size, self.preprocessing = preprocessing.size, preprocessing

    @abstractmethod
    def look(self, picture: Picture) -> OwnViews | None:
        """Choose the network's input, or abstain with None. Runs on many threads."""

    @abstractmethod
    def conclude(self, views: OwnViews, logits: Logits) -> Finding:
        """Turn the network's output for each input into one finding."""
