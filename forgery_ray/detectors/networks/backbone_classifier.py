"""The splice paper's network: a timm backbone under a regularised dense head."""

from torch import Tensor, nn

from forgery_ray.detectors.card import Preprocessing
from forgery_ray.detectors.networks.timm_backbone import TimmNetwork


class BackboneClassifier(TimmNetwork):
    def __init__(
        self, preprocessing: Preprocessing, backbone: str, dropout: float = 0.5, pretrained: bool = False
    ) -> None:
        super().__init__(preprocessing, backbone, pretrained=pretrained, num_classes=0)
        self.head = nn.Sequential(
            nn.Linear(self.backbone.head_hidden_size, 1024),
            nn.ReLU(),
            nn.Linear(1024, 128),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(128, 1),
        )

    def finish(self, outputs: Tensor) -> Tensor:
        return self.head(outputs)[:, 0]
