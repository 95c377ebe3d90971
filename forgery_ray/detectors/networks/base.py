"""What every network shares: uint8 pixels in, logits of "forged" out."""

import torch
from torch import Tensor, nn

from forgery_ray.detectors.card import Preprocessing


class Network(nn.Module):
    scale: Tensor
    shift: Tensor

    def __init__(self, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.size = preprocessing.size
        mean, std = (
            torch.tensor(values).view(1, 3, 1, 1) for values in (preprocessing.mean, preprocessing.std)
        )
        self.register_buffer("scale", 1 / (255 * std), persistent=False)
        self.register_buffer("shift", -mean / std, persistent=False)

    def forward(self, squares: Tensor, *others: Tensor) -> Tensor:
        return self.logits(self.scaled(squares), *others).float()

    def scaled(self, squares: Tensor) -> Tensor:
        """`squares` is uint8, shaped (count, height, width, 3)."""
        return squares.permute(0, 3, 1, 2).float() * self.scale + self.shift

    def example(self, count: int) -> tuple[Tensor, ...]:
        """Arguments of the right shapes and types."""
        return (torch.zeros(count, self.size, self.size, 3, dtype=torch.uint8),)

    def logits(self, images: Tensor, *others: Tensor) -> Tensor:
        raise NotImplementedError


def glorot_uniform(layer: nn.Module) -> None:
    """Keras's default, which the papers' networks started from."""
    if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
        nn.init.xavier_uniform_(layer.weight)
        nn.init.zeros_(layer.bias)
