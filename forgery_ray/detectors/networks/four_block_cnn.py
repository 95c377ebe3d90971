"""The generated-image paper's network."""

from itertools import pairwise

from torch import Tensor, nn

from forgery_ray.detectors.card import Preprocessing
from forgery_ray.detectors.networks.base import Classifier, glorot_uniform

CHANNELS = (3, 32, 64, 128, 256)


class FourBlockCnn(Classifier):
    def __init__(
        self, preprocessing: Preprocessing, block_dropout: float = 0.25, dropout: float = 0.5
    ) -> None:
        super().__init__(preprocessing)
        self.body = nn.Sequential(*(block(*channels, block_dropout) for channels in pairwise(CHANNELS)))
        features = CHANNELS[-1] * (preprocessing.size // 2 ** len(self.body)) ** 2
        self.head = nn.Sequential(
            _dense(features, 512, dropout), _dense(512, 256, dropout), nn.Linear(256, 1)
        )
        self.apply(glorot_uniform)

    def features(self, images: Tensor) -> Tensor:
        return self.body(images)

    def classify(self, features: Tensor) -> Tensor:
        return self.head(features.permute(0, 2, 3, 1).flatten(1))[:, 0]


def block(inputs: int, outputs: int, dropout: float) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(outputs, outputs, 3, padding=1),
        nn.ReLU(),
        nn.BatchNorm2d(outputs),
        nn.MaxPool2d(2),
        nn.Dropout(dropout),
    )


def _dense(inputs: int, outputs: int, dropout: float) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU(), nn.BatchNorm1d(outputs), nn.Dropout(dropout))
