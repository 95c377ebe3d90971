"""One logit for a square, from the statistics of its noise and of a backbone's features at every depth."""

import torch
from torch import Tensor, nn

from forgery_ray.detectors.card import Preprocessing
from forgery_ray.detectors.networks.base import Network
from forgery_ray.detectors.networks.traces import NoiseResidual, early_stages


class TextureNetwork(Network):
    def __init__(self, preprocessing: Preprocessing, backbone: str, pretrained: bool = False) -> None:
        super().__init__(preprocessing)
        stem, norm, blocks = early_stages(backbone, pretrained)
        self.stages = nn.ModuleList([nn.Sequential(stem, norm, blocks[0]), *blocks[1:]])
        self.noise = nn.Sequential(NoiseResidual(), nn.Conv2d(3, 32, 4, stride=4, bias=False))
        with torch.no_grad():
            features = self.eval()._statistics(torch.zeros(1, 3, 32, 32)).shape[1]
        self.head = nn.Sequential(
            nn.BatchNorm1d(features), nn.Dropout(0.1), nn.Linear(features, 256), nn.SiLU(), nn.Linear(256, 1)
        )

    def logits(self, images: Tensor) -> Tensor:
        return self.head(self._statistics(images))[:, 0]

    def _statistics(self, images: Tensor) -> Tensor:
        # In logarithms, a linear layer can compare one band's energy with another's, whatever the contrast.
        statistics = [_log_spread(self.noise(images))]
        for stage in self.stages:
            images = stage(images)
            mean = images.mean((2, 3), keepdim=True)
            statistics += [mean.flatten(1).float(), _log_spread(images - mean)]
        return torch.cat(statistics, 1)


def _log_spread(centred: Tensor) -> Tensor:
    return (centred.abs().mean((2, 3)).float() + 0.01).log()
