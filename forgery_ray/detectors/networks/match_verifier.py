"""Weighs the evidence that one match is a copy."""

import torch
from torch import Tensor, nn

from forgery_ray.detectors.card import Preprocessing
from forgery_ray.detectors.match_evidence import Evidence
from forgery_ray.detectors.networks.base import Network

FEATURES = len(Evidence._fields)


class MatchVerifier(Network):
    def __init__(self, preprocessing: Preprocessing, width: int = 64) -> None:
        super().__init__(preprocessing)
        self.layers = nn.Sequential(nn.Linear(FEATURES, width), nn.SiLU(), nn.Linear(width, 1))

    def forward(self, evidence: Tensor, *others: Tensor) -> Tensor:
        """`evidence` is float32, with one row for each match."""
        return self.layers(evidence)[:, 0].float()

    def example(self, count: int) -> tuple[Tensor, ...]:
        return (torch.zeros(count, FEATURES),)
