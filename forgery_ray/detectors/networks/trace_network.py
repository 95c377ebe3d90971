"""The early stages of a pretrained EfficientNet, tuned to pixel-level traces."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from forgery_ray.detectors.card import Preprocessing
from forgery_ray.detectors.networks.base import Network

STAGES = 5  # Down to one cell for 16 pixels.
RESIDUAL_GAIN, RESIDUAL_LIMIT = 16, 2


class TraceNetwork(Network):
    """Gives `maps` maps of logits, or with none, one logit for the whole square."""

    high_pass: Tensor

    def __init__(
        self, preprocessing: Preprocessing, backbone: str, maps: int = 0, pretrained: bool = False
    ) -> None:
        super().__init__(preprocessing)
        # Symmetric padding is part of the convolution; TensorFlow's costs a copy.
        source: Any = timm.create_model(backbone, pretrained=pretrained, pad_type="")
        self.stem, self.stem_norm, self.blocks = source.conv_stem, source.bn1, source.blocks[:STAGES]
        # ImageNet taught the stem to ignore faint noise, so a second stem sees that noise amplified.
        blur = torch.tensor([1.0, 2, 1]).outer(torch.tensor([1.0, 2, 1])) / 16
        kernel = RESIDUAL_GAIN * (functional.pad(torch.ones(1, 1), (1, 1, 1, 1)) - blur)
        self.register_buffer("high_pass", torch.eye(3)[:, :, None, None] * kernel, persistent=False)
        self.residual_stem = nn.Conv2d(3, self.stem.out_channels, 3, stride=2, padding=1, bias=False)
        features = self.blocks[-1][-1].conv_pwl.out_channels
        self.head = nn.Sequential(
            nn.Conv2d(features, 256, 1, bias=False),
            nn.BatchNorm2d(256),
            nn.SiLU(),
            nn.Conv2d(256, max(maps, 1), 1),
        )
        self.gives_maps = maps > 0

    def logits(self, images: Tensor) -> Tensor:
        residual = functional.conv2d(images, self.high_pass, padding=1).clamp(-RESIDUAL_LIMIT, RESIDUAL_LIMIT)
        cells = self.head(self.blocks(self.stem_norm(self.stem(images) + self.residual_stem(residual))))
        return cells if self.gives_maps else cells.float().mean((1, 2, 3))
