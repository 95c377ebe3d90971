"""Two maps of logits for a square: where an edit's seam is, and where its area is."""

import torch
from torch import Tensor, nn

from forgery_ray.detectors.blocks import BLOCK
from forgery_ray.detectors.card import Preprocessing
from forgery_ray.detectors.jpeg_history import PLANES
from forgery_ray.detectors.networks.base import Network
from forgery_ray.detectors.networks.traces import Refinement, block_features, layer


class SeamNetwork(Network):
    def __init__(self, preprocessing: Preprocessing) -> None:
        super().__init__(preprocessing)
        self.detail = block_features(96)
        self.history = nn.Sequential(layer(PLANES, 32, 1), layer(32, 32))
        self.context = nn.Sequential(
            layer(96 + 32, 96, 1),
            Refinement(96),
            layer(96, 128, stride=2),
            *(Refinement(128) for _ in range(3)),
        )
        self.head = nn.Conv2d(128, 2, 1)

    def logits(self, images: Tensor, *others: Tensor) -> Tensor:
        history = self.history(others[0].permute(0, 3, 1, 2))
        return self.head(self.context(torch.cat([self.detail(images), history], 1)))

    def example(self, count: int) -> tuple[Tensor, ...]:
        return *super().example(count), torch.zeros(count, self.size // BLOCK, self.size // BLOCK, PLANES)
