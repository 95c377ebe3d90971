"""What the two pixel-level networks share."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

STAGES = 5  # Down to one cell for 16 pixels.
RESIDUAL_GAIN, RESIDUAL_LIMIT = 16, 2


def early_stages(backbone: str, pretrained: bool) -> tuple[nn.Conv2d, nn.Module, Any]:
    """An EfficientNet's stem, the stem's norm, and its first stages."""
    # Symmetric padding is part of the convolution; TensorFlow's costs a copy.
    source: Any = timm.create_model(backbone, pretrained=pretrained, pad_type="")
    return source.conv_stem, source.bn1, source.blocks[:STAGES]


class NoiseResidual(nn.Module):
    """The faint noise that ImageNet taught a backbone to ignore, amplified."""

    kernel: Tensor

    def __init__(self) -> None:
        super().__init__()
        blur = torch.tensor([1.0, 2, 1]).outer(torch.tensor([1.0, 2, 1])) / 16
        high_pass = RESIDUAL_GAIN * (functional.pad(torch.ones(1, 1), (1, 1, 1, 1)) - blur)
        self.register_buffer("kernel", torch.eye(3)[:, :, None, None] * high_pass, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return functional.conv2d(images, self.kernel, padding=1).clamp(-RESIDUAL_LIMIT, RESIDUAL_LIMIT)
