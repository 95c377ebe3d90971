"""What every network shares: uint8 pixels in, logits of "forged" out."""

import numpy as np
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

    def decision(self, logits: Tensor) -> Tensor:
        """One logit for each sample, from a row of them."""
        return logits[:, 0]


class Classifier(Network):
    """Judges a whole square from one grid of features, which is where Grad-CAM looks."""

    def features(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def classify(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def logits(self, images: Tensor, *others: Tensor) -> Tensor:
        return self.classify(self.features(images))

    def as_grid(self, features: Tensor) -> Tensor:
        """Shaped (count, channels, rows, columns)."""
        return features

    def as_map(self, grids: Tensor) -> Tensor:
        return grids[0]

    @torch.enable_grad()
    def grad_cam(self, square: np.ndarray) -> np.ndarray | None:
        """For one square: what speaks for "forged", with the strongest cell at 1.

        None for a backbone whose answer does not come from one grid.
        """
        features = self.features(self.scaled(torch.tensor(square)))
        if not isinstance(features, Tensor):
            return None
        features = features.detach().requires_grad_()
        (slopes,) = torch.autograd.grad(self.classify(features).flatten()[0], features)
        weights = self.as_grid(slopes).mean((2, 3), keepdim=True)
        if not weights.any() or weights.shape == self.as_grid(slopes).shape:
            return None
        cells = self.as_map((weights * self.as_grid(features.detach())).sum(1).relu())
        return (cells / cells.max().clamp(min=1e-12)).numpy()

    @torch.no_grad()
    def activations(self, square: np.ndarray, layer: int) -> np.ndarray | None:
        """For one square: each filter's positive response in that convolution, counted from one."""
        convolutions, found = [part for part in self.modules() if isinstance(part, nn.Conv2d)], []
        if layer > len(convolutions):
            return None
        with convolutions[layer - 1].register_forward_hook(lambda *call: found.append(call[2][0].relu())):
            self(torch.tensor(square))
        return found[0].numpy()


def glorot_uniform(layer: nn.Module) -> None:
    """Keras's default, which the papers' networks started from."""
    if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
        nn.init.xavier_uniform_(layer.weight)
        nn.init.zeros_(layer.bias)
