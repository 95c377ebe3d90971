"""The splice paper's network: a timm backbone under a regularised dense head."""

import timm
from torch import Tensor, nn

from forgery_ray.detectors.card import Preprocessing
from forgery_ray.detectors.networks.base import Network


class BackboneClassifier(Network):
    def __init__(
        self, preprocessing: Preprocessing, backbone: str, dropout: float = 0.5, pretrained: bool = False
    ) -> None:
        super().__init__(preprocessing)
        self.backbone = timm.create_model(backbone, pretrained=pretrained, num_classes=0)
        self.head = nn.Sequential(
            nn.Linear(getattr(self.backbone, "head_hidden_size"), 1024),  # noqa: B009
            nn.ReLU(),
            nn.Linear(1024, 128),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(128, 1),
        )

    def logits(self, images: Tensor, *others: Tensor) -> Tensor:
        return self.head(self.backbone(images))[:, 0]
