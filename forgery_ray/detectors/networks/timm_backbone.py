"""Any timm model as a source of features."""

import math
from typing import Any

import timm
from timm.models import VisionTransformer
from torch import Tensor

from forgery_ray.detectors.card import Preprocessing
from forgery_ray.detectors.networks.base import Classifier


class TimmNetwork(Classifier):
    def __init__(self, preprocessing: Preprocessing, name: str, **options: Any) -> None:
        super().__init__(preprocessing)
        # Only timm's own names: any other would be looked up on the hub whenever the bundle is opened.
        if not timm.is_model(name):
            raise ValueError(f"timm has no model named {name}")
        usual = timm.get_pretrained_cfg(name)
        size: dict[str, Any] = {"img_size": self.size} if usual and usual.fixed_input_size else {}
        self.backbone: Any = timm.create_model(name, **size | options)

    def features(self, images: Tensor) -> Tensor:
        if self._last_block is None:
            return self.backbone.forward_features(images)
        found = []
        with self._last_block.register_forward_pre_hook(lambda _, inputs: found.append(inputs[0])):
            self.backbone.forward_features(images)
        return found[0]

    def pooled(self, features: Tensor) -> Tensor:
        """The backbone's own output, from `features`."""
        if self._last_block is not None:
            features = self.backbone.norm(self._last_block(features))
        return self.backbone.forward_head(features)

    def logits(self, images: Tensor, *others: Tensor) -> Tensor:
        return self.finish(self.backbone(images))

    def classify(self, features: Tensor) -> Tensor:
        return self.finish(self.pooled(features))

    def finish(self, outputs: Tensor) -> Tensor:
        raise NotImplementedError

    @property
    def _last_block(self) -> Any:
        """After a ViT's last block only the class token counts, so Grad-CAM looks before it."""
        return self.backbone.blocks[-1] if isinstance(self.backbone, VisionTransformer) else None

    def as_grid(self, features: Tensor) -> Tensor:
        if features.ndim == 3:  # A transformer's tokens, of which the first few are not patches.
            side = math.isqrt(features.shape[1] - getattr(self.backbone, "num_prefix_tokens", 0))
            return features[:, -side * side :].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        return (
            features.permute(0, 3, 1, 2) if getattr(self.backbone, "output_fmt", "") == "NHWC" else features
        )
