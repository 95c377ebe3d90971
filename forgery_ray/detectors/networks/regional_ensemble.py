"""The generated-image paper's ensemble: a small network for each region, and learnt weights to join them."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from forgery_ray.detectors.card import Preprocessing
from forgery_ray.detectors.networks.base import Classifier, glorot_uniform
from forgery_ray.detectors.networks.four_block_cnn import block
from forgery_ray.detectors.whole_image import REGIONS

CHANNELS = (3, 16, 32, 64)


class RegionalEnsemble(Classifier):
    """Gives the whole's logit and then each region's. All are trained, so each is a score."""

    def __init__(
        self, preprocessing: Preprocessing, block_dropout: float = 0.25, dropout: float = 0.5
    ) -> None:
        super().__init__(preprocessing)
        self.bodies = nn.ModuleList(
            nn.Sequential(*(block(*channels, block_dropout) for channels in pairwise(CHANNELS)))
            for _ in REGIONS
        )
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Dropout(dropout), nn.Linear(CHANNELS[-1], 1)) for _ in REGIONS
        )
        self.say = nn.Parameter(torch.zeros(len(REGIONS)))
        self.apply(glorot_uniform)

    def shares(self) -> Tensor:
        return self.say.softmax(0)

    def features(self, images: Tensor) -> Tensor:
        step = self.size // 4
        squares = (
            images[..., step * y : step * (y + 2), step * x : step * (x + 2)] for x, y in REGIONS.values()
        )
        return torch.stack([body(square) for body, square in zip(self.bodies, squares, strict=True)], 1)

    def classify(self, features: Tensor) -> Tensor:
        pooled = features.mean((3, 4))
        regions = torch.cat([head(pooled[:, number]) for number, head in enumerate(self.heads)], 1)
        return torch.cat([(regions * self.shares()).sum(1, keepdim=True), regions], 1)

    def as_grid(self, features: Tensor) -> Tensor:
        return features[0]

    def as_map(self, grids: Tensor) -> Tensor:
        side = grids.shape[-1]
        edges = (
            [side * x // 2, side - side * x // 2, side * y // 2, side - side * y // 2]
            for x, y in REGIONS.values()
        )
        placed = [functional.pad(grid, own) for grid, own in zip(grids, edges, strict=True)]
        return torch.stack(placed).amax(0)
