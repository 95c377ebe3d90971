"""Layers for networks that read the faintest detail. They are dense, which processors run fastest."""

import torch
from torch import Tensor, nn
from torch.nn import functional

RESIDUAL_GAIN, RESIDUAL_LIMIT = 16, 2


class WithResidual(nn.Module):
    """Adds three channels: the image's noise, amplified."""

    kernel: Tensor

    def __init__(self) -> None:
        super().__init__()
        blur = torch.tensor([1.0, 2, 1]).outer(torch.tensor([1.0, 2, 1])) / 16
        centre = functional.pad(torch.ones(1, 1), (1, 1, 1, 1))
        kernels = [torch.eye(3)[:, :, None, None] * own for own in (centre, RESIDUAL_GAIN * (centre - blur))]
        self.register_buffer("kernel", torch.cat(kernels), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return functional.conv2d(images, self.kernel, padding=1).clamp(-RESIDUAL_LIMIT, RESIDUAL_LIMIT)


class Refinement(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.change = layer(width, width)[:-1]

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(features + self.change(features), inplace=True)


def layer(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, side, stride, (side - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def block_features(width: int) -> nn.Sequential:
    """From pixels to `width` features for each block of 8."""
    return nn.Sequential(
        WithResidual(),
        layer(6, 32, 4, 2),
        layer(32, 48, stride=2),
        Refinement(48),
        layer(48, width, stride=2),
    )
