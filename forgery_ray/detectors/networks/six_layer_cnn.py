"""The copy-move paper's network."""

from itertools import pairwise

from torch import Tensor, nn

from forgery_ray.detectors.card import Preprocessing
from forgery_ray.detectors.networks.base import Classifier, glorot_uniform

CHANNELS = (3, 16, 32, 64, 128, 256, 512)
POOLINGS = {"average": nn.AvgPool2d, "max": nn.MaxPool2d}


class SixLayerCnn(Classifier):
    def __init__(self, preprocessing: Preprocessing, pooling: str = "average", dropout: float = 0) -> None:
        super().__init__(preprocessing)
        if pooling not in POOLINGS:
            raise ValueError(f"pooling should be {' or '.join(POOLINGS)}")
        self.body = nn.Sequential()
        for inputs, outputs in pairwise(CHANNELS):
            self.body.append(
                nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), POOLINGS[pooling](2))
            )
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(CHANNELS[-1], 2))
        self.apply(glorot_uniform)

    def features(self, images: Tensor) -> Tensor:
        """Before the last pooling, which leaves only three cells a side."""
        for layer in self._layers()[:-1]:
            images = layer(images)
        return images

    def classify(self, features: Tensor) -> Tensor:
        classes = self.head(self._layers()[-1](features).mean((2, 3)))
        # The sigmoid of this difference is the two-way softmax, and its loss is the same cross-entropy.
        return classes[:, 1] - classes[:, 0]

    def _layers(self) -> list[nn.Module]:
        return [layer for stage in self.body for layer in stage.children()]
