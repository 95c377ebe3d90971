"""Three small networks side by side. Each learns alone, so none can lean on a shortcut of another's."""

import math
from typing import Any

import timm
import torch
from torch import Tensor, nn

from forgery_ray.detectors.ai_generated import NATIVE_PATCHES, SAY
from forgery_ray.detectors.card import Preprocessing
from forgery_ray.detectors.grid_pattern import PATTERN_SHAPE
from forgery_ray.detectors.networks.base import Network
from forgery_ray.detectors.networks.traces import Refinement, block_features, layer

STAGES = 5  # Of an EfficientNet: down to one cell for 16 pixels.


class GeneratorNetwork(Network):
    def __init__(self, preprocessing: Preprocessing, backbone: str, pretrained: bool = False) -> None:
        super().__init__(preprocessing)
        self.texture = Texture(backbone, pretrained)
        self.pattern = nn.Sequential(nn.Flatten(), _head(math.prod(PATTERN_SHAPE)))
        self.noise = nn.Sequential(
            block_features(96), Refinement(96), layer(96, 128, stride=2), Refinement(128)
        )
        self.noise_head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 1))

    def logits(self, images: Tensor, *others: Tensor) -> Tensor:
        native, pattern = others
        noise = self.noise_head(self.noise(self.scaled(native.flatten(0, 1)))).view(-1, NATIVE_PATCHES)
        return torch.cat([self.texture(images), self.pattern(pattern), noise], 1)

    def decision(self, logits: Tensor) -> Tensor:
        return logits @ logits.new_tensor(SAY)

    def example(self, count: int) -> tuple[Tensor, ...]:
        (small,) = super().example(count)
        return small, torch.stack([small] * NATIVE_PATCHES, 1), torch.zeros(count, *PATTERN_SHAPE)


class Texture(nn.Module):
    """One logit, from the statistics of a backbone's features at every depth."""

    def __init__(self, backbone: str, pretrained: bool) -> None:
        super().__init__()
        # Symmetric padding is part of the convolution; TensorFlow's costs a copy.
        source: Any = timm.create_model(backbone, pretrained=pretrained, pad_type="")
        first, *later = source.blocks[:STAGES]
        self.stages = nn.ModuleList([nn.Sequential(source.conv_stem, source.bn1, first), *later])
        with torch.no_grad():
            features = self.eval()._statistics(torch.zeros(1, 3, 32, 32)).shape[1]
        self.head = _head(features)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self._statistics(images))

    def _statistics(self, images: Tensor) -> Tensor:
        statistics = []
        for stage in self.stages:
            images = stage(images)
            mean = images.mean((2, 3), keepdim=True)
            # In logarithms, a linear layer can compare two bands' energies, whatever the contrast.
            statistics += [mean.flatten(1).float(), ((images - mean).abs().mean((2, 3)).float() + 0.01).log()]
        return torch.cat(statistics, 1)


def _head(features: int) -> nn.Sequential:
    return nn.Sequential(
        nn.BatchNorm1d(features), nn.Dropout(0.1), nn.Linear(features, 256), nn.SiLU(), nn.Linear(256, 1)
    )
