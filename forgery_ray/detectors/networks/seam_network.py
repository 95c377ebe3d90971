"""Two maps of logits for a square: where an edit's seam is, and where its area is."""

from torch import Tensor, nn

from forgery_ray.detectors.card import Preprocessing
from forgery_ray.detectors.networks.base import Network
from forgery_ray.detectors.networks.traces import NoiseResidual, early_stages


class SeamNetwork(Network):
    def __init__(self, preprocessing: Preprocessing, backbone: str, pretrained: bool = False) -> None:
        super().__init__(preprocessing)
        self.stem, self.stem_norm, self.blocks = early_stages(backbone, pretrained)
        self.residual = NoiseResidual()
        self.residual_stem = nn.Conv2d(3, self.stem.out_channels, 3, stride=2, padding=1, bias=False)
        features = self.blocks[-1][-1].conv_pwl.out_channels
        self.head = nn.Sequential(
            nn.Conv2d(features, 256, 1, bias=False), nn.BatchNorm2d(256), nn.SiLU(), nn.Conv2d(256, 2, 1)
        )

    def logits(self, images: Tensor) -> Tensor:
        return self.head(
            self.blocks(self.stem_norm(self.stem(images) + self.residual_stem(self.residual(images))))
        )
